// The `embedding` called $name, or all of them if that is null.
MATCH (e:HopvecEmbedding) WHERE $name IS NULL OR e.name = $name
RETURN e {.*, isRetained: EXISTS { (e)-[:HOPVEC_RETAINS]->(e) }} AS embedding ORDER BY e.name
