// Returns each `version` of the embedding $name, oldest first, without its artifact.
MATCH (m:HopvecModel {embedding: $name})
RETURN m {number: m.version, .dim, .report, .trainedAt, .backfilledAt, backfillFencingToken: m.backfillNumber,
  hasWrittenProperties: m.touched, requestId: m.ticket, outputNames: coalesce(m.outputs, [])} AS version
ORDER BY m.version
