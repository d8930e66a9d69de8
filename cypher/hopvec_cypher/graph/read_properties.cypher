// Read all properties of nodes.
// Parameters: $ids.
// Returns: `properties`, one map for each node that exists.
UNWIND $ids AS id
MATCH (n) WHERE id(n) = id
RETURN collect(properties(n)) AS properties
