// Returns the `count` of jobs that name no embedding.
replan=skip
MATCH (j:HopvecJob) WHERE NOT EXISTS { MATCH (:HopvecEmbedding {name: j.embedding}) }
RETURN count(j) AS count
