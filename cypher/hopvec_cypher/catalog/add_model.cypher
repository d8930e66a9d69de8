// Store $artifact as the next version, with the $outputs of its heads and its reference $profile and
// $knownLinks, unless a model has $requestId already.
// Returns the `version`; no row if the embedding has been dropped.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e, COLLECT { MATCH (m:HopvecModel {embedding: $name, ticket: $requestId}) RETURN m.version }[0] AS storedVersion
WITH e, storedVersion, e.newest + 1 AS nextVersion
FOREACH (_ IN CASE WHEN storedVersion IS NULL THEN [1] ELSE [] END |
  SET e.newest = nextVersion
  CREATE (e)-[:HOPVEC_RETAINS]->(:HopvecModel {embedding: e.name, version: nextVersion, format: $format,
    dim: $dim, outputs: $outputs, report: $report, trainedAt: timestamp(), touched: false,
    ticket: $requestId, artifact: $artifact, profile: $profile, knownLinks: $knownLinks}))
RETURN coalesce(storedVersion, nextVersion) AS version
