// List the server's APOC procedures.
// Returns: `names`.
SHOW PROCEDURES YIELD name WHERE name STARTS WITH 'apoc.' RETURN collect(name) AS names
