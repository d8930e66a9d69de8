// List the open transactions of every client except hopvec. The inner transactions of a lock probe
// lack hopvec's metadata, and are recognized by their text. So is hopvec's trigger, which appears
// as a further statement of a committing transaction.
// Template: `marker`. It is not a parameter, because apoc.cypher.run cannot pass one to SHOW.
// Returns: one row for each transaction, with its `database` and the fields of `Activity` in
//   store/contention.py.
% from 'macros/node_writes.cypher' import get_lock_property
SHOW TRANSACTIONS YIELD transactionId, outerTransactionId, database, metaData, status, currentQuery,
  activeLockCount, currentQueryActiveLockCount
WHERE coalesce(metaData.hopvec <> {{ marker | text }}, true)
  AND NOT coalesce(currentQuery CONTAINS '{{ get_lock_property() }}', false)
RETURN transactionId AS id, database, activeLockCount AS lockCount,
  coalesce(currentQuery, '') = '' AS isIdle,
  status = 'Closing' OR status STARTS WITH 'Terminated'
    OR coalesce(currentQuery CONTAINS '$hopvecMarker', false) AS isClosing,
  coalesce(outerTransactionId <> '' OR currentQuery =~
    '(?is).*(\\}\\s*IN\\s[^{}]{0,40}\\bTRANSACTIONS\\b|apoc\\.periodic\\.(iterate|commit)).*', false) AS isBulk,
  coalesce(currentQuery <> '' AND activeLockCount - currentQueryActiveLockCount < 2 AND NOT currentQuery =~
    '(?is).*\\b(SET|CREATE|INSERT|MERGE|DELETE|REMOVE|CALL\\s+(?!db\\.index\\.)\\w)(\\b|\\w).*', false) AS isReader
