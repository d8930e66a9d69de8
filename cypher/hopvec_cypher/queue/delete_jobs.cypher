// Delete up to $limit jobs of the embedding $name. Returns their `count`.
replan=skip
MATCH (j:HopvecJob {embedding: $name}) WITH j LIMIT $limit
DETACH DELETE j
RETURN count(*) AS count
