// Test whether a type joins two nodes with given labels. The count store rules out most types.
// Parameters: $limit, the number of relationships to examine.
// Template: `type`, `labels`.
// Returns: `isPresent`.
% from 'macros/nodes.cypher' import has_any_label
WITH 0{% for label in labels %} + COUNT { (:{{ label.name }})-[:{{ type }}]->() }{% endfor %} AS startCount,
  0{% for label in labels %} + COUNT { ()-[:{{ type }}]->(:{{ label.name }}) }{% endfor %} AS endCount
RETURN CASE WHEN startCount = 0 OR endCount = 0 THEN false ELSE EXISTS {
  MATCH (a)-[:{{ type }}]->(b) WITH a, b LIMIT $limit
  WITH a, b WHERE {{ has_any_label('a', labels) }} AND {{ has_any_label('b', labels) }} RETURN a
} END AS isPresent
