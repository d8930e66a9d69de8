// For applications: request the refresh of a node, in the transaction that changes it.
// Parameters: the node's key, named after the key property, or $id for an element id.
// Template: `name`, `label`.
// Returns: nothing.
% from 'macros/nodes.cypher' import match_by_key
CYPHER 5
MATCH {{ match_by_key(label) }}
CREATE (:HopvecJob {embedding: {{ name | text }}, nodes: [elementId(a)]})
