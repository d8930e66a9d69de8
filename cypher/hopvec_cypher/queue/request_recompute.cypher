// Queue a full recompute if over $threshold jobs are unclaimed, and none of them is one. They are counted
// under the lock, because a recompute may have superseded them since the caller looked.
% from 'macros/catalog.cypher' import lock_embedding
% from 'macros/jobs.cypher' import create_recompute_job, is_unclaimed
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e
MATCH (j:HopvecJob {embedding: $name}) WHERE {{ is_unclaimed('j') }}
WITH count(*) AS jobCount, count(CASE j.kind WHEN {{ JobType.RECOMPUTE }} THEN 1 END) AS recomputeCount
WHERE jobCount > $threshold AND recomputeCount = 0
{{ create_recompute_job('$name') }}
