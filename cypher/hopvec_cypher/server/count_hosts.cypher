// Count the servers that host a database. Run it on the system database.
// Parameters: $database.
// Returns: `count`.
SHOW DATABASES YIELD name WHERE name = $database RETURN count(*) AS count
