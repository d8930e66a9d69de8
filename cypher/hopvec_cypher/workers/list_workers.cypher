// Returns the properties of each live `worker`.
replan=skip
MATCH (w:HopvecWorker) WHERE w.until > timestamp()
RETURN properties(w) AS worker ORDER BY w.id
