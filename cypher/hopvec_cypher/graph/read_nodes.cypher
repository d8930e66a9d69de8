// Read the labels, keys and input values of nodes. The result is columnar, because Bolt transfers
// one row of lists several times as fast as one row for each node.
// Parameters: $lists.ids.
// Template: `labels`, `with_values`.
// Returns: in the order of $lists.ids: `labels` (indices, -1 for a non-member), `keys`, and
//   `values`, which is empty without `with_values`.
% from 'macros/nodes.cypher' import get_input, get_label_index, get_key_text
UNWIND $lists.ids AS id
OPTIONAL MATCH (n) WHERE id(n) = id
WITH n, {{ get_key_text('n', labels) }} AS key
RETURN collect(CASE WHEN key IS NULL THEN -1 ELSE coalesce({{ get_label_index('n', labels) }}, -1) END) AS labels,
  collect(coalesce(key, '')) AS keys,
% if with_values
  collect(CASE
% for label in labels
    WHEN n:{{ label.name }} THEN [{% for input in label.inputs %}{{ get_input('n', input) }}{% if not loop.last %}, {% endif %}{% endfor %}]
% endfor
    ELSE [] END) AS values
% else
  collect(null) AS values
% endif
