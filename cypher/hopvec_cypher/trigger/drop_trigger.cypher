// Drop a trigger. Run it on the system database.
// Parameters: $database, $trigger.
// Returns: APOC's description of the trigger.
CALL apoc.trigger.drop($database, $trigger)
