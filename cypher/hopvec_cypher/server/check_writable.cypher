// Test whether a database accepts writes on some server. Run it on the system database.
// Parameters: $database, a name or an alias.
// Returns: `writable`.
SHOW DATABASES YIELD name, aliases, access WHERE name = toLower($database) OR $database IN aliases
RETURN 'read-write' IN collect(access) AS writable
