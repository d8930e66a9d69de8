// Returns the counts of the embedding's `open`, `running` and `failed` jobs, the `lag` of the oldest open
// one in seconds, a few `reasons`, and the `blockers`: the transactions and triggers that jobs wait for.
// Only jobs count that are in $lists.queues, were queued up to $before, and write $version, where those
// are given. A scan can miss both a job and the successor that replaces it meanwhile, unless it is `locked`.
% from 'macros/catalog.cypher' import lock_embedding
% from 'macros/jobs.cypher' import is_open, queue_of
replan=skip
% if locked
MATCH (e:HopvecEmbedding {name: $name})
{{ lock_embedding() }}
WITH e
% endif
MATCH (j:HopvecJob {embedding: $name})
WHERE ($before IS NULL OR coalesce(j.at <= $before, true)) AND {{ queue_of('j') }} IN $lists.queues
  AND ($version IS NULL OR j.version = $version OR j.kind = {{ JobType.RECOMPUTE }})
WITH j, {{ is_open('j') }} AS isOpen
RETURN count(CASE WHEN isOpen THEN 1 END) AS open,
  count(CASE j.state WHEN {{ JobState.RUNNING }} THEN 1 END) AS running,
  coalesce(timestamp() - min(CASE WHEN isOpen AND j.at IS :: INTEGER THEN j.at END), 0) / 1000.0 AS lag,
  count(CASE WHEN NOT isOpen THEN 1 END) AS failed,
  collect(DISTINCT CASE WHEN NOT isOpen THEN toStringOrNull(j.reason) END)[..5] AS reasons,
  collect(DISTINCT CASE WHEN isOpen THEN toStringOrNull(j.blockedBy) END) AS blockers
