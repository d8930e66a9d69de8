// Count the nodes of a label whose key converts to a string.
// Template: `label`.
// Returns: `count`.
% from 'macros/nodes.cypher' import get_label_key_text
MATCH (n:{{ label.name }}) RETURN count({{ get_label_key_text('n', label) }}) AS count
