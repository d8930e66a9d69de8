// List every index on a single property of a single label.
// Returns: one row for each index, by name, with the fields of `Index` in store/indexes.py.
SHOW INDEXES YIELD name, type, entityType, labelsOrTypes, properties, state, populationPercent, options
WHERE entityType = 'NODE' AND size(labelsOrTypes) = 1 AND size(properties) = 1
RETURN name, type, labelsOrTypes[0] AS label, properties[0] AS property, state,
  populationPercent AS population_percent,
  options.indexConfig.`vector.dimensions` AS dim
ORDER BY name
