// Lease the next due work of $queue for $leaseMs: one job, or up to $limit snapshot or change jobs.
// Change jobs stop at $maxEntryCount nodes and pairs, and those that failed before go in ever smaller
// batches, to isolate the bad one. A snapshot job takes every other snapshot job with it.
// Returns the `fencingToken`, the `live` versions, the `watched` scope, the `jobs`, the server's time
// `now`, and whether a snapshot job is about to start (`isSnapshotPending`). A job whose lease expired is marked `died`.
% from 'macros/catalog.cypher' import next_fencing_token
% from 'macros/jobs.cypher' import aggregate_scan_state, is_due, is_scan, is_validated, may_start_scan, queue_of
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ next_fencing_token() }}
WITH e
CALL () {
  MATCH (j:HopvecJob {embedding: $name})
  RETURN {{ aggregate_scan_state('j') }},
    count(CASE WHEN j.kind = {{ JobType.SNAPSHOT }} AND j.state = {{ JobState.WAITING }} THEN 1 END) AS snapshotCount
}
CALL (isScanning, firstChangeTime) {
  MATCH (j:HopvecJob {embedding: $name})
  WHERE {{ queue_of('j') }} = $queue AND {{ is_validated('j') }} AND {{ is_due('j') }}
    AND (NOT {{ is_scan('j') }} OR {{ may_start_scan('j') }})
  WITH j ORDER BY j.kind = {{ JobType.RECOMPUTE }} DESC, j.kind = {{ JobType.SNAPSHOT }} DESC, j.kind = $preferredType DESC, j.at LIMIT $limit
  WITH collect(j) AS due
  WITH due, due[0].kind AS kind, coalesce(due[0].attempts, 0) AS attempts
  WITH kind, attempts, CASE kind WHEN {{ JobType.SNAPSHOT }} THEN COLLECT {
    MATCH (j:HopvecJob {embedding: $name, kind: {{ JobType.SNAPSHOT }}}) WHERE {{ is_validated('j') }} RETURN j
  } ELSE due END AS due
  WITH attempts, [j IN due WHERE j.kind = kind AND coalesce(j.attempts, 0) = attempts][
    ..CASE kind WHEN {{ JobType.SNAPSHOT }} THEN $limit WHEN {{ JobType.CHANGE }} THEN toInteger(ceil($limit / 8.0 ^ attempts)) ELSE 1 END] AS due
  WITH attempts, due, reduce(counts = [0, 0], j IN due | CASE WHEN j.kind = {{ JobType.CHANGE }} AND counts[1] >= $maxEntryCount THEN counts
    ELSE [counts[0] + 1, counts[1] + size([] + coalesce(j.changed, [])) + size([] + coalesce(j.sources, []))] END)[0] AS jobCount
  UNWIND due[..jobCount] AS j
  WITH attempts, j ORDER BY id(j)
  SET j.died = j.state = {{ JobState.RUNNING }}
  SET j.state = {{ JobState.RUNNING }}, j.until = timestamp() + $leaseMs, j.token = $leaseId, j.worker = $workerId,
    j.attempts = attempts + 1
  RETURN collect(j {.*, id: id(j)}) AS jobs
}
RETURN e.counter AS fencingToken, e.live AS live, e.watched AS watched, jobs, timestamp() AS now,
  snapshotCount > 0 AND NOT isScanning AS isSnapshotPending
