// Delete up to $limit jobs that a full recompute supersedes. That is the job leased as $leaseId or, where
// no version is live, the first backfill. New jobs under $graceMs old are kept, so that their new nodes
// do not wait for it. Returns the `count`, and the recompute's `fencingToken`, `live` versions and
// `queuedAt`. No row if there is no such recompute.
% from 'macros/catalog.cypher' import next_fencing_token
% from 'macros/jobs.cypher' import is_unclaimed
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ next_fencing_token() }}
WITH e
OPTIONAL MATCH (recompute:HopvecJob {embedding: $name, token: $leaseId})
WITH e, recompute WHERE recompute IS NOT NULL OR ($leaseId IS NULL AND e.live = [])
CALL () {
  MATCH (j:HopvecJob {embedding: $name})
  WHERE {{ is_unclaimed('j') }}
    AND (j.kind IN [{{ JobType.CHANGE }}, {{ JobType.SNAPSHOT }}, {{ JobType.RECOMPUTE }}] OR j.nodes IS :: LIST<STRING NOT NULL> NOT NULL)
    AND NOT coalesce(j.state = {{ JobState.NEW }} AND j.at > timestamp() - $graceMs AND $leaseId IS NOT NULL, false)
  WITH j, j.at AS queuedAt LIMIT $limit
  DETACH DELETE j
  RETURN count(*) AS count, min(queuedAt) AS oldest
}
SET recompute.at = CASE WHEN oldest < recompute.at THEN oldest ELSE recompute.at END
RETURN count, e.counter AS fencingToken, e.live AS live, recompute.at AS queuedAt
