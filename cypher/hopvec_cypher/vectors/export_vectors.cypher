// Read the stored vectors of one version.
// Parameters: $ids; $dim, the length of a valid vector.
// Template: `labels`, `vector`.
// Returns: `memberCount`, the number of members in $ids, and for those with a valid vector `ids`,
//   `labels` (indices), `keys` and `vectors`.
% from 'macros/nodes.cypher' import get_label_index, get_key_text
UNWIND $ids AS id
MATCH (n) WHERE id(n) = id
WITH id, {{ get_label_index('n', labels) }} AS label, {{ get_key_text('n', labels) }} AS key, n.{{ vector }} AS vector
WHERE label IS NOT NULL AND key IS NOT NULL
WITH id, label, key, vector,
  CASE WHEN vector IS :: LIST<FLOAT NOT NULL> NOT NULL THEN size(vector) = $dim END AS hasVector
RETURN count(*) AS memberCount, collect(CASE WHEN hasVector THEN id END) AS ids,
  collect(CASE WHEN hasVector THEN label END) AS labels, collect(CASE WHEN hasVector THEN key END) AS keys,
  collect(CASE WHEN hasVector THEN vector END) AS vectors
