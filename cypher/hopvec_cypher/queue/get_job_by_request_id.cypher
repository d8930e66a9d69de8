// Returns the `job` that was queued with $requestId, if it still exists. With $delete, it is deleted.
replan=skip
MATCH (j:HopvecJob {embedding: $name, ticket: $requestId})
WITH j, properties(j) AS job
FOREACH (_ IN CASE WHEN $delete THEN [1] ELSE [] END | DETACH DELETE j)
RETURN job
