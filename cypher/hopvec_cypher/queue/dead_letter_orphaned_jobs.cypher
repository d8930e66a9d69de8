// Dead-letter up to $limit open jobs that name no embedding.
% from 'macros/jobs.cypher' import is_open
replan=skip
MATCH (j:HopvecJob) WHERE {{ is_open('j') }} AND NOT EXISTS { MATCH (:HopvecEmbedding {name: j.embedding}) }
WITH j LIMIT $limit
SET j.state = {{ JobState.FAILED }},
  j.reason = '`embedding` must be the name of an embedding, and is ' + coalesce(toStringOrNull(j.embedding), 'not a name')
