// Returns the `ids` of the nodes that lack a vector written under $fencingToken or a later one.
% from 'macros/nodes.cypher' import match_nodes
{{ match_nodes(labels) }}
WITH n WHERE NOT coalesce(n.{{ names.fencing_token }} >= $fencingToken, false) OR n.{{ names.vector }} IS NULL
RETURN collect(id(n)) AS ids
