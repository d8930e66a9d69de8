// Take the next step of the consistency check, which descends through the node ids. A pass starts
// $intervalMs after the last one ended, and all workers together take one step a second. Returns the
// step's `ids`, at most $batchSize, and whether the pass `isUnfinished`. No row between passes.
% from 'macros/catalog.cypher' import lock_embedding, vector_property
% from 'macros/nodes.cypher' import has_any_label
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
WHERE e.live <> [] AND (e.scanCursor IS NOT NULL OR e.scanAt + $intervalMs <= timestamp())
CALL (e) {
  WITH e WHERE e.scanCursor IS NULL OR e.scanAt + 1000 <= timestamp()
  WITH e, e.scanAt AS lastStepTime, [version IN e.live | {{ vector_property('version') }} + '_stamp'] AS tokenProperties,
    CASE WHEN e.scanCursor IS NULL THEN COLLECT { MATCH (n) RETURN max(id(n)) }[0] ELSE e.scanCursor END AS maxId
  WITH *, CASE WHEN maxId > 100 * $batchSize THEN maxId - 100 * $batchSize ELSE 0 END AS minId
  WITH *, COLLECT {
    UNWIND range(maxId, minId, -1) AS id
    MATCH (n) WHERE id(n) = id AND ({{ has_any_label('n', labels) }} OR any(property IN tokenProperties WHERE n[property] IS NOT NULL))
    RETURN id LIMIT $batchSize
  } AS ids
  {{ lock_embedding() }}
  WITH e, ids, CASE WHEN size(ids) = $batchSize THEN ids[-1] ELSE minId END AS lastId WHERE e.scanAt = lastStepTime
  SET e.scanAt = timestamp(), e.scanCursor = CASE WHEN lastId > 0 THEN lastId - 1 END
  RETURN collect(ids) AS batches
}
RETURN coalesce(batches[0], []) AS ids, e.scanCursor IS NOT NULL AS isUnfinished
