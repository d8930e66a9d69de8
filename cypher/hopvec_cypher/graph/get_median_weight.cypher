// Compute the median over the first relationships of a type that have a positive, finite weight.
// Template: `type`; `weight`, the name of the property.
// Returns: `weight`, which is null if there is no such relationship, and their `count`.
MATCH ()-[r:{{ type }}]->()
WITH toFloatOrNull(r.{{ weight }}) AS weight WHERE 0 < weight < 1e300
WITH weight LIMIT 100000
RETURN percentileDisc(weight, 0.5) AS weight, count(*) AS count
