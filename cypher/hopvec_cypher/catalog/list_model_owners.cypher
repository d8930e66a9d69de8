// The `names` of the embeddings that models belong to, whether those still exist or not.
MATCH (m:HopvecModel) RETURN collect(DISTINCT toStringOrNull(m.embedding)) AS names
