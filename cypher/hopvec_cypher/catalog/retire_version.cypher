// Stop refreshing $version, unless it is active. Returns a row if it did, with the `inactiveMs` since
// the version last served searches, or null.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e WHERE coalesce(e.active <> $version, true)
MATCH (m:HopvecModel {embedding: $name, version: $version})
WITH e, m, [version IN e.live WHERE version <> $version] AS live
SET e.live = live
REMOVE m.backfilledAt, m.backfillNumber
RETURN timestamp() - m.deactivatedAt AS inactiveMs
