// Delete the embedding $uid and its models, and the records of workers that died.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e
CALL (e) { MATCH (m:HopvecModel {embedding: e.name}) DETACH DELETE m }
CALL () { MATCH (w:HopvecWorker) WHERE w.until < timestamp() DETACH DELETE w }
DETACH DELETE e
