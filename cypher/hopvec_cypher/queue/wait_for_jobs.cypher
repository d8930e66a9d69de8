// Return a row as soon as $queues have an open job that names none of the $ignored embeddings, or no row
// after about $timeoutMs. One such statement replaces hundreds of polls in the server's query log.
// Many ignored jobs make each poll slower, so they also lengthen $intervalMs.
% from 'macros/jobs.cypher' import is_open, queue_of
replan=skip
CALL () { MATCH (j:HopvecJob) RETURN $intervalMs + count(j) / 100 AS intervalMs }
UNWIND range(0, $timeoutMs, intervalMs) AS elapsedMs
% if can_sleep
CALL apoc.util.sleep(CASE elapsedMs WHEN 0 THEN 0 ELSE intervalMs END)
% endif
CALL (elapsedMs) {
  MATCH (j:HopvecJob)
  WHERE {{ is_open('j') }} AND {{ queue_of('j') }} IN $queues AND NOT coalesce(j.embedding IN $ignored, false)
  RETURN j LIMIT 1
}
RETURN elapsedMs LIMIT 1
