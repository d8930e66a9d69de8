// List the current user's privileges. Run it on the system database of an Enterprise server.
// Parameters: $database.
// Returns: one row for each privilege: `access` (GRANTED or DENIED), `action`, and the `segment` of
//   the graph that it covers.
SHOW USER PRIVILEGES YIELD access, action, graph, segment
WHERE graph IN ['*', 'HOME', 'DEFAULT', toLower($database)]
RETURN access, action, segment
