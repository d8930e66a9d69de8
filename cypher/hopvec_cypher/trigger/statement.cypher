// The trigger's statement. It runs inside every commit, and records the changes that affect one
// embedding as a HopvecJob with these properties:
//   changed                   nodes whose inputs, label, key or stored vector changed
//   sources, targets          pairs whose relationships or weights changed, or with a rekeyed node
//   sourceKeys, targetKeys    their 'label index:key' at commit; '' for a non-member
//   formerIds, formerKeys     the keys under which rekeyed nodes may have been sampled until now
//   causes                    the properties that changed, unless nodes were added or removed
// A node is rekeyed when it is deleted, or its key or one of the definition's labels changes.
// Parameters: APOC's description of the transaction, and the $hopvec* values of store/trigger.py.
// Template: `definition`, `weighted`, `has_secondary_labels`, and for the writes of the
//   application's own triggers `records_touched`, `with_neighbors` and `delay_ms`.
// Returns: nothing.
//
// Any change to the rendered text reinstalls the trigger, which causes a full recompute.
// If the application has deleted the HopvecEmbedding node, nothing is recorded.
// An error here fails the application's commit. So this only creates nodes, and never reads a
// deleted node's properties: `n:Label` is false on such a node, and guards each read.
//
// Time and memory must be linear in the transaction. Neo4j charges an operator that keeps rows for
// every list that those rows carry, so no list passes through DISTINCT or a grouping.
% from 'macros/nodes.cypher' import convert_key, format_type_filter, get_label_index, get_key_text, has_any_label
% set labels = definition.labels
% set has_compound_key = labels | selectattr('has_compound_key') | list
{% macro get_former_value(key) %}coalesce([part IN oldParts WHERE part[0] = {{ key | text }} | part[1]][0], existingNode.{{ key }}){% endmacro %}
{% macro get_former_key(label) %}{% if label.key_is_list %}{{ get_former_value(label.key) }}{% else %}[{% for key in label.key %}{{ get_former_value(key) }}{% if not loop.last %}, {% endif %}{% endfor %}]{% endif %}{% endmacro %}
{% macro list_property_changes(entity, key) %}coalesce($assigned{{ entity | safe }}Properties[{{ key }}], []) + coalesce($removed{{ entity | safe }}Properties[{{ key }}], []){% endmacro %}
{% macro embedding_exists() %}EXISTS { MATCH (e:HopvecEmbedding) WHERE e.uid = $hopvecUid }{% endmacro %}
replan=skip
WITH 1 AS dummy WHERE coalesce($metaData.hopvec <> $hopvecMarker, true)
// Deleted jobs are replaced by a full recompute, with the time of the oldest. It has a
// relationship, or a loop that deletes unconnected nodes until none is left would never end.
CALL () {
  WITH 1 AS dummy WHERE $removedLabels.HopvecJob IS NOT NULL
    AND any(change IN coalesce($removedNodeProperties.embedding, []) WHERE change.old = $hopvecName) AND {{ embedding_exists() }}
  CREATE (j:HopvecJob {embedding: $hopvecName, kind: 'rescan', state: 'waiting',
    at: reduce(at = timestamp(), change IN coalesce($removedNodeProperties.at, []) |
      CASE WHEN change.old IS :: INTEGER AND timestamp() - 86400000 < change.old < at THEN change.old ELSE at END)})
  CREATE (j)-[:HOPVEC_RETAINS]->(j)
}
% if records_touched
// The application's triggers may change any node of the transaction without firing this trigger.
CALL () {
  CALL () {
    UNWIND $createdNodes AS n RETURN n
% for operation in ('assigned', 'removed')
    UNION ALL UNWIND keys(${{ operation }}Labels) AS label UNWIND ${{ operation }}Labels[label] AS n RETURN n
    UNION ALL UNWIND keys(${{ operation }}NodeProperties) AS property UNWIND ${{ operation }}NodeProperties[property] AS change RETURN change.node AS n
    UNION ALL UNWIND keys(${{ operation }}RelationshipProperties) AS property UNWIND ${{ operation }}RelationshipProperties[property] AS change
      UNWIND [startNode(change.relationship), endNode(change.relationship)] AS n RETURN n
% endfor
    UNION ALL UNWIND $createdRelationships + $deletedRelationships AS r UNWIND [startNode(r), endNode(r)] AS n RETURN n
  }
  WITH n WHERE NOT n:HopvecJob{% if not with_neighbors %} AND {{ has_any_label('n', labels) }}{% endif +%}
  WITH collect(DISTINCT id(n)) AS ids WHERE ids <> [] AND {{ embedding_exists() }}
  CREATE (j:HopvecJob {embedding: $hopvecName, at: timestamp(), state: 'waiting', until: timestamp() + {{ delay_ms }}})
  SET j += CASE WHEN size(ids) > $hopvecLargest THEN {kind: 'rescan'}
    ELSE {kind: 'change', changed: ids{% if with_neighbors %}, withNeighbors: true{% endif %}} END
}
% endif
WITH [property IN keys($assignedNodeProperties) + keys($removedNodeProperties)
    WHERE property IN $hopvecWatched OR (property STARTS WITH $hopvecName AND property =~ $hopvecOwn)] AS changedProperties,
  [r IN $createdRelationships + $deletedRelationships
% if weighted
    + [change IN reduce(changes = [], property IN $hopvecWeights | changes + {{ list_property_changes('Relationship', 'property') }}) | change.relationship]
% endif
    {% if not definition.other_relationships %}WHERE type(r) IN $hopvecTypes{% endif %} | [startNode(r), endNode(r)]] AS changedPairs,
  {% for label in labels %}coalesce($assignedLabels.{{ label.name }}, []) + {% endfor %}[] AS labelAdded,
  {% for label in labels %}coalesce($removedLabels.{{ label.name }}, []) + {% endfor %}[] AS labelRemoved
% if has_secondary_labels
  , reduce(nodes = [], label IN keys($assignedLabels) | CASE WHEN label IN $hopvecSecondaryLabels THEN nodes + $assignedLabels[label] ELSE nodes END)
    + reduce(nodes = [], label IN keys($removedLabels) | CASE WHEN label IN $hopvecSecondaryLabels THEN nodes + $removedLabels[label] ELSE nodes END) AS relabeled
% endif
WHERE changedProperties <> [] OR changedPairs <> [] OR labelAdded <> [] OR labelRemoved <> []{% if has_secondary_labels %} OR relabeled <> []{% endif +%}
CALL (changedProperties, labelAdded, labelRemoved{% if has_secondary_labels %}, relabeled{% endif %}) {
  // Each event is [node, is relevant, is rekeyed, old key, is created, [property, old value] of a compound key].
  UNWIND [n IN labelAdded + labelRemoved | [n, true, true]] + [n IN $createdNodes | [n, false, false, null, true]]
% if has_secondary_labels
    + [n IN relabeled WHERE {{ has_any_label('n', labels) }} | [n, true, false]]
% endif
% for label in labels
    + [change IN reduce(changes = [], property IN changedProperties | CASE WHEN property IN $hopvecInputs[{{ loop.index0 }}] THEN changes + {{ list_property_changes('Node', 'property') }} ELSE changes END)
        WHERE change.node:{{ label.name }} | [change.node, true, false]]
% for key in label.key_properties
    + [change IN coalesce($assignedNodeProperties.{{ key }}, []) + coalesce($removedNodeProperties.{{ key }}, [])
        | [change.node, change.node:{{ label.name }}, true, {% if label.has_compound_key %}null, null, [{{ key | text }}, change.old]{% else %}toStringOrNull(change.old){% endif %}]]
% endfor
% endfor
    + [change IN reduce(changes = [], property IN changedProperties | CASE WHEN property IN $hopvecWatched THEN changes ELSE changes + {{ list_property_changes('Node', 'property') }} END)
        | [change.node, true, false]] AS event
  WITH event[0] AS n, max(event[1]) AS isRelevant, max(event[2]) AS isRekeyed, collect(event[3]) AS oldKeys, max(event[4]) AS isCreated{% if has_compound_key %}, collect(event[5]) AS oldParts{% endif +%}
  WHERE isRelevant
  RETURN collect(id(n)) AS changed, collect(CASE WHEN isRekeyed AND isCreated IS NULL THEN [n, oldKeys{% if has_compound_key %}, oldParts{% endif %}] END) AS rekeyedNodes
}
CALL (rekeyedNodes) {
  UNWIND rekeyedNodes AS rekeyedNode
  WITH rekeyedNode[0] AS n, rekeyedNode[1] AS oldKeys{% if has_compound_key %}, rekeyedNode[2] AS oldParts{% endif +%}
  OPTIONAL MATCH (existingNode) WHERE id(existingNode) = id(n)
  UNWIND oldKeys + [{% for label in labels %}{% if label.has_compound_key %}{{ convert_key(get_former_key(label), label) }}{% elif label.key %}toStringOrNull(existingNode.{{ label.key }}){% else %}elementId(n){% endif %}{% if not loop.last %}, {% endif %}{% endfor %}] AS key
  WITH DISTINCT id(n) AS id, key WHERE key IS NOT NULL
  RETURN collect(id) AS formerIds, collect(key) AS formerKeys
}
CALL (rekeyedNodes) {
  UNWIND rekeyedNodes AS rekeyedNode
  MATCH (n) WHERE id(n) = id(rekeyedNode[0])
  MATCH (n)-[{{ format_type_filter(definition) }}]-(m)
  WITH n, m LIMIT $hopvecLargest + 1
  RETURN collect([n, m]) AS rekeyedPairs
}
WITH *, rekeyedNodes <> [] AS hasRekeyedNodes
CALL (changedPairs, rekeyedPairs, hasRekeyedNodes) {
  UNWIND changedPairs + rekeyedPairs AS pair
  WITH pair[0] AS source, pair[1] AS target
  WHERE source <> target AND CASE WHEN hasRekeyedNodes THEN {{ has_any_label('source', labels) }} OR {{ has_any_label('target', labels) }}
    ELSE {{ has_any_label('source', labels) }} AND {{ has_any_label('target', labels) }} END
% if weighted
  WITH DISTINCT source, target
% endif
  RETURN collect(id(source)) AS sources, collect(id(target)) AS targets,
    collect(coalesce(toString({{ get_label_index('source', labels) }}) + ':' + {{ get_key_text('source', labels) }}, '')) AS sourceKeys,
    collect(coalesce(toString({{ get_label_index('target', labels) }}) + ':' + {{ get_key_text('target', labels) }}, '')) AS targetKeys
}
WITH *, CASE WHEN size(rekeyedPairs) > $hopvecLargest THEN size(rekeyedPairs) ELSE size(changed) + size(sources) END AS jobSize
WHERE jobSize > 0 AND {{ embedding_exists() }}
CREATE (j:HopvecJob {embedding: $hopvecName, at: timestamp(),
  causes: CASE WHEN labelAdded = [] AND labelRemoved = [] THEN [property IN changedProperties WHERE property IN $hopvecWatched]
    {%- if weighted %} + [property IN keys($assignedRelationshipProperties) WHERE property IN $hopvecWeights AND $createdRelationships = []]{% endif %} END,
  kind: CASE WHEN jobSize > $hopvecLargest THEN 'rescan' ELSE 'change' END,
  state: CASE WHEN jobSize > $hopvecLargest OR (labelAdded = [] AND all(property IN changedProperties WHERE property IN $hopvecWatched)) THEN 'waiting' ELSE 'new' END})
SET j += CASE WHEN jobSize > $hopvecLargest THEN {}
  WHEN sources = [] THEN {changed: changed}
  ELSE {changed: changed, sources: sources, targets: targets, sourceKeys: sourceKeys,
    targetKeys: targetKeys, formerIds: formerIds, formerKeys: formerKeys} END
