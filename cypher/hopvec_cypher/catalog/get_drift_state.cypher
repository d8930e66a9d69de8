// Returns the reference `profile` of $version and its last `newLinkScore`, each null if there is none,
// and with $withLinks its `knownLinks`. No row if the model does not exist.
MATCH (m:HopvecModel {embedding: $name, version: $version})
RETURN m.profile AS profile, m.newLinkScore AS newLinkScore, CASE WHEN $withLinks THEN m.knownLinks END AS knownLinks
