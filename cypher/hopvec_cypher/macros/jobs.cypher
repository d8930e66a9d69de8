// Expressions over a HopvecJob. Anyone can create one, so none of its properties is trusted.
// Statements lock jobs in the order of their ids, as a scan by the application does, so that the two
// cannot deadlock.

{% macro state_of(j) %}coalesce({{ j }}.state, {{ JobState.NEW }}){% endmacro %}

{% macro is_open(j) %}{{ state_of(j) }} <> {{ JobState.FAILED }}{% endmacro %}

{% macro is_unclaimed(j) %}{{ state_of(j) }} IN [{{ JobState.NEW }}, {{ JobState.WAITING }}]{% endmacro %}

// Whether it has every property that a claim reads.
{% macro is_validated(j) -%}
coalesce({{ j }}.state IN [{{ JobState.WAITING }}, {{ JobState.RUNNING }}]
    AND {{ j }}.kind IN [{% for job_type in JobType %}{{ job_type }}{% if not loop.last %}, {% endif %}{% endfor %}]
    AND {{ j }}.at IS :: INTEGER NOT NULL AND {{ j }}.until IS :: INTEGER AND {{ j }}.attempts IS :: INTEGER, false)
{%- endmacro %}

{% macro queue_of(j) -%}
CASE WHEN {{ j }}.kind = {{ JobType.TRAIN }} AND {{ j }}.at IS :: INTEGER NOT NULL THEN {{ QueueName.TRAIN }}
    WHEN {{ j }}.queue = {{ QueueName.BACKFILL }} THEN {{ QueueName.BACKFILL }} ELSE {{ QueueName.REFRESH }} END
{%- endmacro %}

// Whether it reads the whole graph.
{% macro is_scan(j) %}coalesce({{ j }}.kind IN [{{ JobType.SNAPSHOT }}, {{ JobType.RECOMPUTE }}], false){% endmacro %}

// `until` is the end of a running job's lease, or of a waiting job's delay.
{% macro is_due(j) %}coalesce({{ j }}.until, 0) <= timestamp(){% endmacro %}

// Aggregates over an embedding's jobs: whether a scan `isScanning`, and the `firstChangeTime`.
{% macro aggregate_scan_state(j) -%}
count(CASE WHEN {{ j }}.state = {{ JobState.RUNNING }} AND {{ is_scan(j) }} AND NOT {{ is_due(j) }} THEN 1 END) > 0 AS isScanning,
  min(CASE WHEN {{ j }}.kind = {{ JobType.CHANGE }} AND {{ j }}.state <> {{ JobState.FAILED }} THEN {{ j }}.at END) AS firstChangeTime
{%- endmacro %}

// Whether those let the scan `j` start. One runs at a time, and a snapshot job waits for the changes
// that were queued before it was due, which may become snapshot jobs too.
{% macro may_start_scan(j) -%}
(NOT isScanning AND NOT coalesce({{ j }}.kind = {{ JobType.SNAPSHOT }} AND firstChangeTime < {{ j }}.until, false))
{%- endmacro %}

// A request to recompute every vector of the embedding `name`.
{% macro create_recompute_job(name) -%}
CREATE (:HopvecJob {embedding: {{ name | safe }}, kind: {{ JobType.RECOMPUTE }}, state: {{ JobState.WAITING }}, at: timestamp()})
{%- endmacro %}
