// Count the distinct neighbors of each node.
// Parameters: $lists.ids; $cap, the maximum degree.
// Template: `definition`.
// Returns: `degrees`, in the order of $lists.ids.
% from 'macros/nodes.cypher' import format_type_filter, get_key_text
UNWIND $lists.ids AS id
CALL (id) {
  MATCH (n)-[{{ format_type_filter(definition) }}]-(m)
  WHERE id(n) = id AND m <> n AND {{ get_key_text('m', definition.labels) }} IS NOT NULL
  WITH DISTINCT m LIMIT $cap
  RETURN count(m) AS degree
}
RETURN collect(degree) AS degrees
