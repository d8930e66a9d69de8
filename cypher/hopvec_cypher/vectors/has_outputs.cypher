// Test whether hopvec has written a version to any node. The types are checked, because the
// application may have properties of the same names.
// Template: the version's property `names`.
// Returns: `hasOutputs`.
RETURN EXISTS {
  MATCH (n) WHERE n.{{ names.fencing_token }} IS :: INTEGER NOT NULL
    AND (n.{{ names.vector }} IS :: LIST<FLOAT NOT NULL> NOT NULL OR n.{{ names.encoding_error }} IS :: STRING NOT NULL)
} AS hasOutputs
