// Sample the nodes of a label by a hash of their ids, so that a smaller sample is part of a larger.
// Parameters: $fraction, to sample of all nodes; $newFraction, of those with an id above $lastId.
// Template: `label`.
// Returns: `ids`, `newIds`, the `newCount` of all new nodes, and the `maxId`.
MATCH (n:{{ label }})
WITH id(n) AS id
WITH id, id % 2147483648 * 2654435761 % 4294967296 / 4294967296.0 AS priority
RETURN collect(CASE WHEN priority < $fraction THEN id END) AS ids,
  collect(CASE WHEN id > $lastId AND priority < $newFraction THEN id END) AS newIds,
  count(CASE WHEN id > $lastId THEN 1 END) AS newCount, coalesce(max(id), -1) AS maxId
