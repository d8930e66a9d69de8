// The number of candidates that a search requests from the index of `label`: `base_count`, which
// store/search.py computes from k, plus a term that maintains recall as the label grows. Neo4j
// reads the label's node count from its count store.
{% macro compute_candidate_count(label, base_count) -%}
{{ base_count }} + toInteger(sqrt(COUNT { (:{{ label.name }}) }) / 4)
{%- endmacro %}
