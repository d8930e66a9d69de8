// Queue the $jobs, each a map of its properties.
replan=skip
MATCH (:HopvecEmbedding {name: $name, uid: $uid})
UNWIND $jobs AS job
CREATE (j:HopvecJob {embedding: $name, state: {{ JobState.WAITING }}, at: timestamp()}) SET j += job
