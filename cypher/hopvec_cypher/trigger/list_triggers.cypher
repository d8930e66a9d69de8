// List the triggers that this server has currently loaded.
// Returns: one row for each trigger, with the fields of `Trigger` in store/application_triggers.py.
CALL apoc.trigger.list() YIELD name, query, selector, params, paused
RETURN name, query, coalesce(selector.phase, 'before') AS phase, coalesce(params, {}) AS params, paused
