// Look up nodes of a label by key.
// Parameters: $keys, a list of matchers (see macros/matching.cypher).
// Template: `label`, `has_ranges`.
// Returns: `matches`: for each matcher, in order, up to two [id, is preferred, key as a string].
% from 'macros/nodes.cypher' import get_label_key_text
% from 'macros/matching.cypher' import find_by_key
UNWIND $keys AS key
CALL (key) {
  {{ find_by_key(label, 'key', has_ranges, 'key') }}
  RETURN collect([id(keyedNode), isPreferred, {{ get_label_key_text('keyedNode', label) }}]) AS nodes
}
RETURN collect(nodes) AS matches
