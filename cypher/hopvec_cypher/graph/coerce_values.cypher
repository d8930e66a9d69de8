// Convert the values of an unsaved node to the types in which they would be read if it were stored.
// Parameters: $key, $values (its inputs), $weights (of its relationships).
// Template: `label`.
// Returns: `key` as a string, `values`, and `weights` as floats, with NaN for a non-numeric weight.
% from 'macros/nodes.cypher' import convert_key
RETURN {{ convert_key('$key', label) }} AS key, $values AS values,
  [weight IN $weights | coalesce(toFloatOrNull(weight), NaN)] AS weights
