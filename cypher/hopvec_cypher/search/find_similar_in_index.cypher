// Find the nearest neighbors of a node, with the filters applied inside the index.
// Parameters: $id, the source node; $where, the allowed values of each filtered property; $k;
//   $candidateCount.
// Template: `among`, `index`, `vector`, `filtered_properties`.
// Returns: `hits`, each as [key, score].
% from 'macros/nodes.cypher' import get_stored_key
CYPHER 25
MATCH (source) WHERE id(source) = $id AND source.{{ vector }} IS NOT NULL
MATCH (node:{{ among.name }})
SEARCH node IN (VECTOR INDEX {{ index }} FOR source.{{ vector }}
  WHERE {% for property in filtered_properties %}node.{{ property }} IN $where[{{ loop.index0 }}]{% if not loop.last %} AND {% endif %}{% endfor %} LIMIT $candidateCount) SCORE AS score
WITH source, node, score WHERE node <> source
WITH node, score ORDER BY score DESC LIMIT $k
RETURN collect([{{ get_stored_key('node', among) }}, score]) AS hits
