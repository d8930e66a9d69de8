// Store $definition under $name, unless the name is taken. Returns the `embedding` that has the name.
MERGE (e:HopvecEmbedding {name: $name})
ON CREATE SET e.uid = $uid, e.format = $format, e.definition = $definition, e.watched = $watched, e.inferred = $inferred,
  e.counter = 0, e.newest = 0, e.live = []
FOREACH (_ IN CASE WHEN e.uid = $uid THEN [1] ELSE [] END | CREATE (e)-[:HOPVEC_RETAINS]->(e))
RETURN properties(e) AS embedding
