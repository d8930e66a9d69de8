// For applications: find the `k` nearest neighbors of a node in the active version. An index search
// that misses the source node ended in a local optimum, so all nodes are then compared.
// Parameters: the node's key, named after the key property, or $id for an element id.
// Template: `name`, `label`, `k`, `base_count`.
// Returns: the key and the `score` of each hit, best first.
% from 'macros/nodes.cypher' import match_by_key
% from 'macros/candidates.cypher' import compute_candidate_count
CYPHER 5
MATCH (e:HopvecEmbedding {name: {{ name | text }}}), {{ match_by_key(label) }}
WITH a, e.property AS p WHERE a[p] IS NOT NULL
WITH a, p, {{ compute_candidate_count(label, base_count) }} AS candidates
CALL db.index.vector.queryNodes(p + {{ ('_' + label.name) | text }}, candidates, a[p]) YIELD node, score
WITH a, p, collect(node)[..{{ k + 1 }}] AS nearest, max(score) > 0.9999 AS foundItself
UNWIND CASE WHEN foundItself THEN nearest ELSE COLLECT { MATCH (n:{{ label.name }}) RETURN n } END AS node
WITH node, vector.similarity.cosine(a[p], node[p]) AS score WHERE node <> a AND score IS NOT NULL
RETURN {% for key in label.key_properties %}node.{{ key }}{% if not loop.last %}, {% endif %}{% else %}elementId(node){% endfor %}, score ORDER BY score DESC LIMIT {{ k }}
