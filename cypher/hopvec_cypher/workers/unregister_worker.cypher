// Delete the record of the worker $workerId.
replan=skip
MATCH (w:HopvecWorker {id: $workerId}) DETACH DELETE w
