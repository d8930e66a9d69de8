// Test which of several labels occur on the same node as another.
// Template: `labels`; `secondary_label`, a name.
// Returns: `isPresent`, in the order of `labels`.
RETURN [{% for label in labels %}EXISTS { (:{{ secondary_label }}:{{ label.name }}) }{% if not loop.last %}, {% endif %}{% endfor %}] AS isPresent
