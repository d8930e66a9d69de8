// List the labels and relationship types that are in use, except hopvec's relationship type.
// Returns: `labels` and `types`.
CALL () { CALL db.labels() YIELD label RETURN collect(label) AS labels }
CALL () { CALL db.relationshipTypes() YIELD relationshipType AS type
  WHERE type <> 'HOPVEC_RETAINS' RETURN collect(type) AS types }
RETURN labels, types
