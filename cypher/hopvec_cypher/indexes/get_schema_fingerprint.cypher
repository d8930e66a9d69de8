// Summarize the state of all indexes.
// Returns: `fingerprint`, which changes whenever an index is created, comes online or is dropped.
SHOW INDEXES YIELD id, name, state
RETURN collect([id, name, state]) AS fingerprint
