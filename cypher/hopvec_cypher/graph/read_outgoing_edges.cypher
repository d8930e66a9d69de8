// Read the relationships that start at given nodes.
// Parameters: $ids.
// Template: `definition`.
// Returns: `sources`, `targets`, `codes` and `weights`, with one item for each relationship. The
//   last two are empty if the definition does not use them.
% from 'macros/nodes.cypher' import collect_edge_attributes, format_type_filter
UNWIND $ids AS id
MATCH (n) WHERE id(n) = id
MATCH (n)-[r{{ format_type_filter(definition) }}]->(m)
RETURN collect(id) AS sources, collect(id(m)) AS targets, {{ collect_edge_attributes(definition) }}
