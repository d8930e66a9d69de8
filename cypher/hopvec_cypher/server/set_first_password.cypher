// Replace the default password of a new server. Run it on the system database.
// Parameters: $password.
// Returns: nothing.
ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $password
