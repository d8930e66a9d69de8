// Find the source node by key, and its nearest neighbors in the active version.
// Parameters: $name and $uid of the embedding; $key, a matcher; $among, the label to search;
//   $where, one matcher for each filtered property; $k; $baseCandidateCount.
// Template: `label`, `among`, `has_ranges`, `filtered_properties`; `secondary_label`, a name that
//   each hit must also have; `exact`, to compare every matching node instead of querying the index.
// Returns: for up to two nodes that match $key: `id`, `isPreferred`, the active vector `property`,
//   `hasVector`, `encodingError`, `hits` as [key, score], and `isSourceFound`: whether the search
//   reached the source node or an equal vector.
% from 'macros/nodes.cypher' import get_stored_key
% from 'macros/candidates.cypher' import compute_candidate_count
% from 'macros/matching.cypher' import find_by_key, matches_filter
{{ find_by_key(label, '$key', has_ranges) }}
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
WITH keyedNode, isPreferred, e.property AS property
CALL (keyedNode, property) {
  WITH keyedNode, property, keyedNode[property] AS vector WHERE vector IS NOT NULL
% if exact
  MATCH (node:{{ among.name }}{% if secondary_label %}:{{ secondary_label }}{% endif %})
% else
  CALL db.index.vector.queryNodes(property + '_' + $among, {{ compute_candidate_count(among, '$baseCandidateCount' | safe) }}, vector)
  YIELD node, score
% endif
  WITH * WHERE node = keyedNode OR ({% if secondary_label %}node:{{ secondary_label }}{% else %}true{% endif +%}
% for property in filtered_properties
    AND {{ matches_filter(property, loop.index0) }}
% endfor
  )
  WITH keyedNode, node, {% if exact %}vector.similarity.cosine(vector, node[property]) AS {% endif %}score
// Tested after the filters, so that the vectors of non-matching nodes are never loaded.
  WHERE score IS NOT NULL
  WITH keyedNode, node, score ORDER BY score DESC LIMIT $k + 1
  RETURN collect(CASE WHEN node <> keyedNode THEN [{{ get_stored_key('node', among) }}, score] END)[..$k] AS hits,
    coalesce(max(score) > 0.9999, false) AS isSourceFound
}
RETURN id(keyedNode) AS id, isPreferred, property, keyedNode[property] IS NOT NULL AS hasVector,
  keyedNode[property + '_problem'] AS encodingError, hits, isSourceFound
