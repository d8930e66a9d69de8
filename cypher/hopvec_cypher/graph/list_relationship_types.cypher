// List the relationship types between given nodes and nodes with one of the labels. Only the first
// relationships of a hub are counted.
// Parameters: $ids.
// Template: `labels`.
// Returns: one row for each `type`, with its `count`, the most frequent first.
% from 'macros/nodes.cypher' import has_any_label
UNWIND $ids AS id
CALL (id) {
  MATCH (n)-[r]-(m) WHERE id(n) = id AND {{ has_any_label('m', labels) }}
  RETURN type(r) AS type LIMIT 10000
}
RETURN type, count(*) AS count ORDER BY count DESC, type
