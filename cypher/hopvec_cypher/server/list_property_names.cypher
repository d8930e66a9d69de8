// List all property keys that have ever been in use.
// Returns: `names`.
CALL db.propertyKeys() YIELD propertyKey RETURN collect(propertyKey) AS names
