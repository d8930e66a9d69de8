// Find a property that matches a pattern and that some node has. The property keys are filtered
// first, so nodes are scanned only for a key that has ever been in use.
// Parameters: $pattern, a regular expression.
// Returns: `property`, or no row.
CALL db.propertyKeys() YIELD propertyKey AS property WHERE property =~ $pattern
WITH property WHERE EXISTS { MATCH (n) WHERE n[property] IS NOT NULL }
RETURN property LIMIT 1
