// Returns the `ids` of the nodes that hold outputs of a version, except the members of `labels`, if any.
% from 'macros/nodes.cypher' import get_key_text
MATCH (n) WHERE {% if labels %}{{ get_key_text('n', labels) }} IS NULL AND {% endif %}n.{{ names.fencing_token }} IS NOT NULL
% for property in (names.vector,) + names.heads if not labels
  OR n.{{ property }} IS NOT NULL
% endfor
RETURN collect(id(n)) AS ids
