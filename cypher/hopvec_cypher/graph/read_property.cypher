// Read one property of nodes.
// Parameters: $ids, $property.
// Returns: `values`, in the order of $ids, each wrapped in a list because collect() drops nulls.
UNWIND $ids AS id
OPTIONAL MATCH (n) WHERE id(n) = id
RETURN collect([n[$property]]) AS values
