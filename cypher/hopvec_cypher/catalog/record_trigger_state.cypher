// Record that the trigger runs in the server instance $serverInstanceId, or was found not to run (null).
// If the record changes, writes may have been missed, so a full recompute is queued in the same
// transaction. Returns a row if it was.
% from 'macros/catalog.cypher' import lock_embedding
% from 'macros/jobs.cypher' import create_recompute_job
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e, e.epoch AS previousId
SET e.epoch = $serverInstanceId
WITH e WHERE $serverInstanceId IS NOT NULL AND coalesce(previousId <> $serverInstanceId, true) AND e.live <> []
{{ create_recompute_job('e.name') }}
RETURN e.name
