// List all nodes that have one of the labels.
// Template: `labels`.
// Returns: `ids`.
% from 'macros/nodes.cypher' import match_nodes
{{ match_nodes(labels) }}
RETURN collect(id(n)) AS ids
