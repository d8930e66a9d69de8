// Fail unless the current user can call apoc.util.sleep, and can run a statement through APOC.
// Parameters: $statement.
// Returns: the `count` of its rows.
CALL apoc.util.sleep(0)
CALL apoc.cypher.run($statement, {}) YIELD value
RETURN count(*) AS count
