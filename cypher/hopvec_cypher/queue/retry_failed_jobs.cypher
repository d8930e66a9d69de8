// Requeue or, with $discard, delete the failed jobs of $name and the orphaned ones. Returns their `count`.
replan=skip
MATCH (j:HopvecJob {state: {{ JobState.FAILED }}})
WHERE j.embedding = $name OR NOT EXISTS { MATCH (:HopvecEmbedding {name: j.embedding}) }
SET j.state = CASE WHEN j.kind IN [{{ JobType.EMBED }}, {{ JobType.RECOMPUTE }}, {{ JobType.TRAIN }}] THEN {{ JobState.WAITING }} ELSE {{ JobState.NEW }} END
REMOVE j.attempts, j.until, j.reason
FOREACH (_ IN CASE WHEN $discard THEN [1] ELSE [] END | DETACH DELETE j)
RETURN count(*) AS count
