// Record that no node holds the version's properties, unless it has been backfilled again.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e WHERE NOT $version IN e.live
MATCH (m:HopvecModel {embedding: $name, version: $version})
SET m.touched = false
