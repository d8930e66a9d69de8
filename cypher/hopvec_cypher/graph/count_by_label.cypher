// Count the nodes of each label, from the count store.
// Template: `labels`.
// Returns: `counts`, in the order of `labels`.
% for label in labels
CALL () { MATCH (n:{{ label.name }}) RETURN count(n) AS count{{ loop.index }} }
% endfor
RETURN [{% for label in labels %}count{{ loop.index }}{% if not loop.last %}, {% endif %}{% endfor %}] AS counts
