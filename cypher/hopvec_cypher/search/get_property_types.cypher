// Find one stored value of each type that a property has. A list counts as its first item.
// Template: `label`, `property`.
// Returns: `examples`.
MATCH (n:{{ label.name }})
WITH head([] + n.{{ property }}) AS value WHERE value IS NOT NULL
WITH valueType(value) AS type, min(value) AS example
RETURN collect(example) AS examples
