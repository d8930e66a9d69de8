// Read the properties of nodes for display. Lists of integers and of floats are tested separately,
// because in Neo4j 5.26 a stored list does not match a list of a union type.
// Parameters: $ids; $excludedPattern, a regular expression for the names to omit; $names, the
//   properties whose values to return, or null for all except lists of numbers.
// Returns: `properties`: for each node, in order, [name, value] pairs. Other values are null.
UNWIND $ids AS id
OPTIONAL MATCH (n) WHERE id(n) = id
RETURN collect([name IN coalesce(keys(n), []) WHERE NOT name =~ $excludedPattern | [name, CASE
  WHEN $names IS NOT NULL THEN CASE WHEN name IN $names THEN n[name] END
  WHEN NOT (n[name] IS :: LIST<INTEGER> OR n[name] IS :: LIST<FLOAT>) THEN n[name]
END]]) AS properties
