// Lock and unlock each node in a separate transaction, so that the statement waits for a locked
// node while it holds no other lock. The lock property is never stored, so no data changes.
// Parameters: $lists.ids.
// Returns: nothing.
% from 'macros/node_writes.cypher' import get_lock_property
replan=skip
UNWIND $lists.ids AS id
CALL (id) { MATCH (n) WHERE id(n) = id REMOVE n.{{ get_lock_property() }} } IN TRANSACTIONS OF 1 ROW
