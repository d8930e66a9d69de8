// End the lease $leaseId on the jobs $lists.ids. They are deleted or, given $update, updated and delayed
// by $delayMs. $lists.successors are queued in the same transaction, with the time of the oldest job, and
// each due after its `delayMs`. Jobs whose lease another worker has taken over are left to that worker.
% from 'macros/catalog.cypher' import lock_embedding
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e
CALL () {
  UNWIND $lists.ids AS id
  MATCH (j:HopvecJob) WHERE id(j) = id AND j.token = $leaseId
  WITH j, j.at AS queuedAt
  FOREACH (_ IN CASE WHEN $update IS NULL THEN [1] ELSE [] END | DETACH DELETE j)
  FOREACH (_ IN CASE WHEN $update IS NULL THEN [] ELSE [1] END |
    SET j += $update, j.token = null, j.worker = null, j.until = timestamp() + $delayMs)
  RETURN min(queuedAt) AS queuedAt
}
UNWIND CASE WHEN queuedAt IS NULL THEN [] ELSE $lists.successors END AS successor
CREATE (j:HopvecJob {embedding: $name, state: {{ JobState.WAITING }}, at: queuedAt, until: timestamp() + successor.delayMs})
SET j += successor, j.delayMs = null
