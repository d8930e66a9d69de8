// For users: create a uniqueness constraint, and thereby an index, on the key of a label.
// Template: `label`.
// Returns: nothing.
CYPHER 5 CREATE CONSTRAINT FOR (n:{{ label.name }}) REQUIRE {% if label.key_properties | length > 1 %}({% for key in label.key %}n.{{ key }}{% if not loop.last %}, {% endif %}{% endfor %}){% else %}n.{{ label.key }}{% endif %} IS UNIQUE
