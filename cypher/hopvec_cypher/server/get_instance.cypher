// Identify the current database and the server process.
// Returns: the database's `id`, and the `startTime` of the process.
CALL db.info() YIELD id
CALL dbms.queryJmx('java.lang:type=Runtime') YIELD attributes
RETURN id, attributes.StartTime.value AS startTime
