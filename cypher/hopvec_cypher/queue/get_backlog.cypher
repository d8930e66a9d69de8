// For each embedding `name` and each `queue` of $lists.queues that has open jobs: the `embedding` (null if
// there is none), the `newCount`, `openCount` and unclaimed `changeCount`, whether any job `isDue` to be
// claimed, and the `oldestTime` of the due ones.
% from 'macros/jobs.cypher' import aggregate_scan_state, is_due, is_open, is_scan, is_validated, may_start_scan, queue_of
replan=skip
MATCH (j:HopvecJob) WHERE {{ is_open('j') }}
WITH j, {{ queue_of('j') }} AS queue, {{ is_validated('j') }} AS isValidated, {{ is_due('j') }} AS isDue,
  {{ is_scan('j') }} AS isScan
WHERE queue IN $lists.queues
WITH j.embedding AS name, queue, count(CASE WHEN NOT isValidated THEN 1 END) AS newCount, count(*) AS openCount,
  count(CASE WHEN NOT isValidated OR (j.kind = {{ JobType.CHANGE }} AND isDue) THEN 1 END) AS changeCount,
  count(CASE WHEN isValidated AND isDue AND NOT isScan THEN 1 END) AS dueCount,
  collect(CASE WHEN isValidated AND isDue AND isScan THEN j {.kind, .until} END) AS scans,
  min(CASE WHEN isValidated AND isDue THEN j.at END) AS oldestTime, {{ aggregate_scan_state('j') }}
OPTIONAL MATCH (e:HopvecEmbedding {name: name})
RETURN name, queue, properties(e) AS embedding, newCount, openCount, changeCount, oldestTime,
  dueCount > 0 OR any(j IN scans WHERE {{ may_start_scan('j') }}) AS isDue
