// Identify the current database, independently of the address or alias used to connect.
// Returns: `id` and `name`.
CALL db.info() YIELD id, name RETURN id, name
