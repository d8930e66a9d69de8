// Store $workload, if the stored one is still $previous, where '' means none. Returns a row if so.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e WHERE coalesce(e.workload, '') = $previous
SET e.workload = $workload
RETURN e.name
