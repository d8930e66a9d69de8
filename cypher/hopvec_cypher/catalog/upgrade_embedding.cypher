// Bring an embedding to $format. Its node and its models get relationships, so that they survive
// `MATCH (n) WHERE NOT (n)--() DELETE n`. This also restores relationships that were deleted.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e WHERE e.format <= $format
SET e.format = $format
MERGE (e)-[:HOPVEC_RETAINS]->(e)
WITH e
MATCH (m:HopvecModel {embedding: $name})
MERGE (e)-[:HOPVEC_RETAINS]->(m)
