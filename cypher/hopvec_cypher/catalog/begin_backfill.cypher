// Make $version live, under the lock that every claim takes. Returns the backfill's `fencingToken`, and
// the `resumedToken` of an earlier backfill that did not finish, or null. No row if the trigger's scope is
// no longer $watched.
% from 'macros/catalog.cypher' import next_fencing_token
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ next_fencing_token() }}
WITH e WHERE e.dropping IS NULL AND e.watched = $watched
MATCH (m:HopvecModel {embedding: $name, version: $version})
WITH e, m, m.backfillNumber AS resumedToken, [version IN e.live WHERE version <> $version] + $version AS live
SET e.live = live, m.backfillNumber = coalesce(resumedToken, e.counter), m.touched = true
RETURN e.counter AS fencingToken, resumedToken
