// Store $definition, $watched and, unless it is null, $inferred. The stored definition, watched
// scope and live versions must still be those of $previous. Returns the `embedding` if so.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
WITH e WHERE e.definition = $previous.definition AND e.watched = $previous.watched AND e.live = $previous.live
  AND e.dropping IS NULL
SET e.definition = $definition, e.watched = $watched, e.inferred = coalesce($inferred, e.inferred)
RETURN properties(e) AS embedding
