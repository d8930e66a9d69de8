// Returns the `missingCount` of members without a vector, the `errorCount` of those that cannot be encoded,
// and a few `errors`, each as [key, reason]. The null test comes first because it loads no vector.
% from 'macros/nodes.cypher' import match_nodes, get_key_text
{{ match_nodes(labels) }}
WITH n WHERE n.{{ names.vector }} IS NULL
WITH n, {{ get_key_text('n', labels) }} AS key, n.{{ names.encoding_error }} AS error
RETURN count(key) AS missingCount, count(error) AS errorCount,
  collect(CASE WHEN error IS NOT NULL THEN [key, error] END)[..5] AS errors
