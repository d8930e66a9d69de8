// Record that hopvec's own change to a trigger took the system database from the bookmark $before
// to $after, so that it causes no recompute. A SET that reads its own property would lock the node
// again, and deadlock with whoever waits for it.
MATCH (e:HopvecEmbedding) WHERE e.epoch IS NOT NULL
WITH e, replace(e.epoch, $before, $after) AS epoch
SET e.epoch = epoch
