// Move the $limit newest new jobs to `waiting`, or to `failed` if they are malformed. The element ids of a
// hand-made job become `changed`. Returns the `fencingToken`, the `live` versions, the time `now`, and up
// to $maxNodeCount `nodeIds` of changed nodes that lack a vector of one of those versions. Small jobs go
// first, so that a bulk load does not displace a single new node.
//
// It waits for no claim, because it shares the fencing token of the last one. That is safe: any change
// that either of the two does not see is claimed under a higher token.
% from 'macros/catalog.cypher' import vector_property
% from 'macros/jobs.cypher' import is_open, is_validated
% from 'macros/node_writes.cypher' import lock_node
% from 'macros/nodes.cypher' import get_key_text
{% macro queued_at() %}CASE WHEN j.at IS :: INTEGER NOT NULL THEN j.at ELSE timestamp() END{% endmacro %}
{% macro is_new() %}{{ is_open('j') }} AND NOT {{ is_validated('j') }}{% endmacro %}
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
WITH e, [version IN e.live | {{ vector_property('version') }}] AS properties
CALL () {
  MATCH (j:HopvecJob {embedding: $name}) WHERE {{ is_new() }}
  WITH j ORDER BY {{ queued_at() }} DESC LIMIT $limit
  WITH j ORDER BY id(j)
  {{ lock_node('j') }}
  WITH j, {{ queued_at() }} AS queuedAt WHERE j.embedding = $name AND {{ is_new() }}
  WITH j, queuedAt, j.nodes IS NOT NULL OR NOT j.changed IS :: LIST<INTEGER NOT NULL> NOT NULL AS isHandMade,
    CASE WHEN j.nodes IS :: LIST<STRING NOT NULL> NOT NULL THEN j.nodes END AS elementIds
  CALL (elementIds) {
    UNWIND elementIds AS elementId
    MATCH (n) WHERE elementId(n) = elementId
    RETURN collect(id(n)) AS resolvedIds
  }
  WITH j, queuedAt, CASE WHEN isHandMade THEN resolvedIds ELSE j.changed END AS changed,
    isHandMade AND (elementIds IS NULL OR any(id IN elementIds WHERE NOT id =~ '[0-9]+:[^:]+:[0-9]+')) AS isMalformed
  SET j.at = queuedAt, j.kind = {{ JobType.CHANGE }}, j.until = null, j.attempts = null, j.queue = null,
    j.changed = CASE WHEN NOT isMalformed THEN changed END,
    j.state = CASE WHEN isMalformed THEN {{ JobState.FAILED }} ELSE {{ JobState.WAITING }} END,
    j.reason = CASE WHEN isMalformed THEN '`nodes` must be a list of element ids, such as [elementId(n)]' END
  WITH changed ORDER BY size(changed), queuedAt DESC
  RETURN collect(changed[..$maxNodeCount * 100]) AS changedLists
}
CALL (changedLists, properties) {
  UNWIND changedLists AS changed UNWIND changed AS id
  MATCH (n) WHERE id(n) = id AND any(property IN properties WHERE n[property] IS NULL)
    AND {{ get_key_text('n', labels) }} IS NOT NULL
  WITH DISTINCT id LIMIT $maxNodeCount
  RETURN collect(id) AS nodeIds
}
RETURN e.counter AS fencingToken, e.live AS live, timestamp() AS now, nodeIds
