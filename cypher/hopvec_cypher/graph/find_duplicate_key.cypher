// Find a key that several nodes of a label share.
// Template: `label`.
// Returns: `key` and the `count` of its nodes, or no row.
% from 'macros/nodes.cypher' import get_label_key_text
MATCH (n:{{ label.name }})
WITH {{ get_label_key_text('n', label) }} AS key, count(*) AS count WHERE key IS NOT NULL AND count > 1
RETURN key, count LIMIT 1
