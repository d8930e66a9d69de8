// Lock every HopvecEmbedding node until the transaction ends.
// Returns: one row for each `embedding`, with its properties as read under the lock.
MATCH (e:HopvecEmbedding) WITH e ORDER BY e.name
SET e.counter = e.counter + 1
RETURN properties(e) AS embedding
