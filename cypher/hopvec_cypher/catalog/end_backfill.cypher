// Record that every node has had its vector. No row if the version was retired meanwhile.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e WHERE $version IN e.live
MATCH (m:HopvecModel {embedding: $name, version: $version})
SET m.backfilledAt = coalesce(m.backfilledAt, timestamp()), m.backfillNumber = null,
  e.scanAt = coalesce(e.scanAt, timestamp())
RETURN m.version
