// Find an application's vector index that can apply the filters of a search. hopvec creates no such
// index: in Neo4j 2026.08, a long string in a filter column stops the whole database.
// Parameters: $label; $property, the vector property; $filteredProperties.
// Returns: `name`, or no row.
SHOW VECTOR INDEXES YIELD name, entityType, labelsOrTypes, properties, state
WHERE state = 'ONLINE' AND entityType = 'NODE' AND labelsOrTypes = [$label]
  AND properties[0] = $property AND all(filteredProperty IN $filteredProperties WHERE filteredProperty IN properties[1..])
RETURN name LIMIT 1
