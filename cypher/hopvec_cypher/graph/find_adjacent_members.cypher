// Find the nodes with one of the labels that a relationship of any type connects to given nodes.
// Parameters: $lists.ids.
// Template: `labels`.
// Returns: `ids`.
% from 'macros/nodes.cypher' import has_any_label
UNWIND $lists.ids AS id
MATCH (n)--(m) WHERE id(n) = id AND {{ has_any_label('m', labels) }}
RETURN collect(DISTINCT id(m)) AS ids
