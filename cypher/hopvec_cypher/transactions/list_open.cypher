// List the open transactions of a database. Their statements may contain private values, so the
// text is not returned.
// Parameters: $database; $marker, which identifies hopvec's transactions; $terms, the strings to
//   search each statement for.
// Returns: one row for each transaction, with the fields of `OpenTransaction` in
//   store/transactions.py.
SHOW TRANSACTIONS YIELD transactionId, database, metaData, status, username, clientAddress,
  currentQuery, resourceInformation, activeLockCount, elapsedTime, currentQueryElapsedTime
WHERE database = $database
RETURN transactionId AS id, username, clientAddress, status, activeLockCount AS lockCount,
  coalesce(metaData.hopvec = $marker, false) AS isOwn,
  toStringOrNull(metaData.hopvecEmbedding) AS embeddingName,
  toStringOrNull(metaData.hopvecStatement) AS statementId,
  coalesce(elapsedTime.milliseconds, 0) AS ageMs,
  coalesce(currentQueryElapsedTime.milliseconds, 0) AS statementAgeMs,
  coalesce(resourceInformation.waitTimeMillis, 0) AS waitMs,
  resourceInformation.resourceType AS resourceType, resourceInformation.resourceIds[0] AS resourceId,
  any(term IN $terms WHERE coalesce(currentQuery CONTAINS term, false)) AS containsTerm
