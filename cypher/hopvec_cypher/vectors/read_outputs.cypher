// Returns what each node of $ids holds, in order: `vectors` (empty if it has none, or a malformed one),
// encoding `errors` (empty if none), and a list of the values of its `heads`.
UNWIND $ids AS id
OPTIONAL MATCH (n) WHERE id(n) = id
RETURN collect(CASE WHEN n.{{ names.vector }} IS :: LIST<FLOAT NOT NULL> NOT NULL THEN n.{{ names.vector }} ELSE [] END) AS vectors,
  collect(coalesce(n.{{ names.encoding_error }}, '')) AS errors,
  collect([{% for property in names.heads %}n.{{ property }}{% if not loop.last %}, {% endif %}{% endfor %}]) AS heads
