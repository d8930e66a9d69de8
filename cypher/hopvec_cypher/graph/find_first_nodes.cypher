// Find the first nodes, in scan order, that have one of the labels.
// Parameters: $limit.
// Template: `labels`.
// Returns: `ids`.
% from 'macros/nodes.cypher' import match_nodes
{{ match_nodes(labels) }}
WITH n LIMIT $limit
RETURN collect(id(n)) AS ids
