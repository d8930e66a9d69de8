// Give a time to the hand-made jobs that have none yet, and return the `watermark`. That is the time at
// which the statement ends, because a worker may have given a job its time meanwhile.
% from 'macros/catalog.cypher' import lock_embedding
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e
MATCH (j:HopvecJob {embedding: $name}) WHERE j.at IS NULL
SET j.at = timestamp()
WITH count(*) AS updatedCount
RETURN datetime.realtime().epochMillis AS watermark
