// Store the $profile and $knownLinks of $version, unless it has them, and its $newLinkScore, unless that
// is null. The lock on `e` comes first, as in every statement that changes a model.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e
MATCH (m:HopvecModel {embedding: $name, version: $version})
SET m.profile = coalesce(m.profile, $profile), m.knownLinks = coalesce(m.knownLinks, $knownLinks),
  m.newLinkScore = coalesce($newLinkScore, m.newLinkScore)
