// Read the relationships between given members and all other members.
// Parameters: $lists.ids.
// Template: `definition`.
// Returns: one entry for each member in every column: `rows` (its index in $lists.ids), `labels`,
//   `keys`, and lists with one item for each of its relationships: `neighborIds`, `neighborLabels`
//   (empty for a single label), `neighborKeys`, `codes` and `weights`.
% from 'macros/nodes.cypher' import collect_edge_attributes, format_type_filter, get_label_index, get_key_text
% set labels = definition.labels
UNWIND range(0, size($lists.ids) - 1) AS row
MATCH (n) WHERE id(n) = $lists.ids[row]
WITH row, n, {{ get_key_text('n', labels) }} AS key, {{ get_label_index('n', labels) }} AS label
WHERE key IS NOT NULL AND label IS NOT NULL
CALL (n) {
  MATCH (n)-[r{{ format_type_filter(definition) }}]-(m) WHERE m <> n
  WITH r, m, {{ get_key_text('m', labels) }} AS key WHERE key IS NOT NULL
  RETURN collect(id(m)) AS ids, collect(key) AS keys,
    {% if labels | length > 1 %}collect(coalesce({{ get_label_index('m', labels) }}, 0)){% else %}collect(null){% endif %} AS labels,
    {{ collect_edge_attributes(definition) }}
}
RETURN collect(row) AS rows, collect(label) AS labels, collect(key) AS keys, collect(ids) AS neighborIds,
  collect(labels) AS neighborLabels, collect(keys) AS neighborKeys, collect(codes) AS codes, collect(weights) AS weights
