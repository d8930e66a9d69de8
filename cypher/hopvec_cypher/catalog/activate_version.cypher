// Switch every search to $version and its $property, if it is still complete. With $onlyFirst, do so only
// if no version is active. Returns a row if it switched.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e WHERE $version IN e.live AND (e.active IS NULL OR NOT $onlyFirst)
MATCH (m:HopvecModel {embedding: $name, version: $version}) WHERE m.backfilledAt IS NOT NULL
OPTIONAL MATCH (previous:HopvecModel {embedding: $name, version: e.active})
SET previous.deactivatedAt = timestamp(), e.active = $version, e.property = $property
RETURN e.active
