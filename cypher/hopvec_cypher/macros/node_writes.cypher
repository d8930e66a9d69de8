// Macros shared by the statements that write to the application's nodes. See store/node_writer.py.

// Admission control, evaluated immediately before the write. It binds:
//   triggersKnown   false if the application has a trigger that is not in $admission.triggers
//   activity        the application's open transactions, or null for a write to a single node
//   admitted        false beside an unknown trigger, a bulk statement, or a transaction that may
//                   take more locks, holds over $admission.maxLockCount, and is not listed as
//                   [id, lock count] in $admission.dormant
{% macro admit_write(features) -%}
WITH {% if features.has_triggers %}NOT EXISTS {
    CALL apoc.trigger.list() YIELD query, params, paused
    WHERE NOT paused AND params.hopvecUid IS NULL AND NOT query IN $admission.triggers
    RETURN 1 }{% else %}true{% endif %} AS triggersKnown
WITH triggersKnown, {% if features.has_apoc %}CASE WHEN size($lists.ids) > 1 THEN COLLECT {
    CALL apoc.cypher.run($admission.statement, {}) YIELD value
    WHERE value.database = $admission.database RETURN value } END{% else %}null{% endif %} AS activity
WITH triggersKnown, activity, triggersKnown AND none(tx IN coalesce(activity, []) WHERE tx.isBulk OR NOT (
    tx.isClosing OR tx.isReader OR tx.lockCount <= $admission.maxLockCount
    OR [tx.id, tx.lockCount] IN $admission.dormant)) AS admitted
{%- endmacro %}

// The property that is set and removed to lock a node. It is never committed.
{% macro get_lock_property() %}_hopvec_lock{% endmacro %}

// Lock the node `n`. A condition that is tested after this cannot change before the commit.
{% macro lock_node(n) %}SET {{ n }}.{{ get_lock_property() }} = true REMOVE {{ n }}.{{ get_lock_property() }}{% endmacro %}
