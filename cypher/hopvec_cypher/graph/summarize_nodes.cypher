// Read a bounded summary of nodes. Long texts and long lists of numbers are cut to a prefix.
// Parameters: $lists.ids; $lists.inputs, each [property, whether to cut a text, whether to cut a list];
//   $lists.labels, those of the definition; $lists.types, the types that count, or null for all;
//   $maxDegree; $maxTextLength; $maxListLength.
// Returns: `nodes`, each with the fields of `NodeSummary` in store/graph_sample.py, in their order.
UNWIND $lists.ids AS id
MATCH (n) WHERE id(n) = id
CALL (n) {
  MATCH (n)-[r]-(m) WITH r, m LIMIT 20 * $maxDegree
  WITH type(r) AS type WHERE any(label IN labels(m) WHERE label IN $lists.labels)
  RETURN collect(DISTINCT type) AS types, count(CASE WHEN coalesce(type IN $lists.types, true) THEN 1 END) AS degree
}
RETURN collect([id, labels(n), keys(n), [input IN $lists.inputs | CASE
  WHEN input[1] AND n[input[0]] IS :: STRING NOT NULL THEN left(n[input[0]], $maxTextLength)
  WHEN input[2] AND valueType(n[input[0]]) STARTS WITH 'LIST' THEN n[input[0]][..$maxListLength]
  ELSE n[input[0]] END], types, degree]) AS nodes
