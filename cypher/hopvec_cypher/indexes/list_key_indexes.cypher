// List the indexes that can find a node by key.
// Returns: one row for each index, by name, with the fields of `KeyIndex` in store/indexes.py.
SHOW RANGE INDEXES YIELD name, entityType, labelsOrTypes, properties, state, owningConstraint
WHERE entityType = 'NODE'
RETURN name, labelsOrTypes[0] AS label, properties, state, owningConstraint IS NOT NULL AS unique
ORDER BY name
