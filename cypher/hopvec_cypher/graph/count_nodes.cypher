// Count the nodes that have one of the labels. The first label is counted without a scan, and a
// label whose key is the element id needs no scan for missing keys.
// Template: `labels`.
// Returns: `nodes`, the total, and `keyless`, the number of those without a valid key.
% from 'macros/nodes.cypher' import get_label_key_text, has_no_earlier_label
% for label in labels
%   set is_first_label = has_no_earlier_label('n', labels, loop.index0)
CALL () { MATCH (n:{{ label.name }}) WHERE {{ is_first_label }} RETURN count(n) AS nodes{{ loop.index }} }
%   if label.key
CALL () { MATCH (n:{{ label.name }}) WHERE {{ is_first_label }} AND {{ get_label_key_text('n', label) }} IS NULL RETURN count(n) AS keyless{{ loop.index }} }
%   endif
% endfor
RETURN 0{% for label in labels %} + nodes{{ loop.index }}{% endfor %} AS nodes,
  0{% for label in labels %}{% if label.key %} + keyless{{ loop.index }}{% endif %}{% endfor %} AS keyless
