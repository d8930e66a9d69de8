// Run a trigger's statement on a simulated transaction. apoc.cypher.run allows no write, so this
// fails if the trigger attempts one.
// Parameters: $statement and its $parameters; the node $ids and their $properties; $assigns and
//   $removes, for whether the simulated transaction assigns or removes those properties.
// Returns: the `count` of the statement's rows.
MATCH (n) WHERE id(n) IN $ids
WITH collect(n) AS nodes
WITH apoc.map.fromPairs([key IN $properties |
  [key, [n IN nodes | {node: n, key: key, old: n[key], new: coalesce(n[key], 0) + 1}]]]) AS changes
CALL apoc.cypher.run($statement, apoc.map.merge($parameters, {
  assignedNodeProperties: CASE WHEN $assigns THEN changes ELSE {} END,
  removedNodeProperties: CASE WHEN $removes THEN changes ELSE {} END})) YIELD value
RETURN count(*) AS count
