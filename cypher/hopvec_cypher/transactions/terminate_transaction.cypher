// Terminate one of hopvec's own transactions.
// Parameters: $id.
// Returns: Neo4j's confirmation.
TERMINATE TRANSACTIONS $id
