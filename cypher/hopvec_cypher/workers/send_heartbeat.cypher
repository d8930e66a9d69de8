// Store $worker as alive for $leaseMs, and renew its $leases with their progress. Delete the records of
// workers that have been silent for $retentionMs.
% from 'macros/catalog.cypher' import lock_embedding
replan=skip
MERGE (w:HopvecWorker {id: $worker.id})
SET w += $worker, w.until = timestamp() + $leaseMs
MERGE (w)-[:HOPVEC_RETAINS]->(w)
WITH w
CALL () {
  MATCH (expired:HopvecWorker) WHERE expired.until < timestamp() - $retentionMs DETACH DELETE expired
}
CALL () {
  UNWIND $leases AS lease
  WITH DISTINCT lease.name AS name ORDER BY name
  MATCH (e:HopvecEmbedding {name: name})
  {{ lock_embedding() }}
}
UNWIND $leases AS lease
UNWIND lease.jobIds AS id
WITH id, lease.leaseId AS leaseId, lease.progress AS progress ORDER BY id
MATCH (j:HopvecJob) WHERE id(j) = id AND j.token = leaseId
SET j.until = timestamp() + $leaseMs, j.progress = progress
