// Install a trigger. It replaces and unpauses a trigger of the same name, and does not validate the
// statement. Run it on the system database.
// Parameters: $database, $trigger, $statement, $params.
// Returns: APOC's description of the trigger.
CALL apoc.trigger.install($database, $trigger, $statement, {phase: 'before'}, {params: $params})
