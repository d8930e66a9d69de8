// Count the labels of nodes.
// Parameters: $ids.
// Returns: one row for each `label`, with its `count`, the most frequent first.
UNWIND $ids AS id
MATCH (n) WHERE id(n) = id
UNWIND labels(n) AS label
RETURN label, count(*) AS count ORDER BY count DESC, label
