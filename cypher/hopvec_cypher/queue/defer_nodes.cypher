// Queue the nodes $lists.ids of $version until the transaction $blockerId ends. They join the job that
// already waits for it, if that has under $maxNodeCount. The job keeps the time $queuedAt of the change
// that it completes.
% from 'macros/catalog.cypher' import lock_embedding
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH COLLECT {
  MATCH (j:HopvecJob {embedding: $name, state: {{ JobState.WAITING }}, version: $version, blockedBy: $blockerId})
  WHERE size(j.embed) < $maxNodeCount RETURN j LIMIT 1
} AS existing
FOREACH (j IN existing | SET j.embed = j.embed + [id IN $lists.ids WHERE NOT id IN j.embed],
  j.at = CASE WHEN $queuedAt < j.at THEN $queuedAt ELSE j.at END)
FOREACH (_ IN CASE WHEN existing = [] THEN [1] ELSE [] END |
  CREATE (:HopvecJob {embedding: $name, kind: {{ JobType.EMBED }}, state: {{ JobState.WAITING }}, version: $version,
    embed: $lists.ids, blockedBy: $blockerId, at: $queuedAt}))
