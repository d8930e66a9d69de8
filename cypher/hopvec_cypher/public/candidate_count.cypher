// For benchmarks: compute how many candidates a search requests from the index of a label.
// Template: `label`, `base_count`.
// Returns: `count`.
% from 'macros/candidates.cypher' import compute_candidate_count
CYPHER 5 RETURN {{ compute_candidate_count(label, base_count) }} AS count
