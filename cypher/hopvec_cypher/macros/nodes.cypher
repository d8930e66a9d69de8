// Macros over the labels and relationship types of a definition.
// A node's label is the first of `labels` that it has. A member is a node with such a label and a
// key. The argument `n` is the name of a node variable.

// Whether `n` has any of `labels`.
{% macro has_any_label(n, labels) -%}
({% for label in labels %}{{ n }}:{{ label.name }}{% if not loop.last %} OR {% endif %}{% endfor %})
{%- endmacro %}

// The index in `labels` of the label of `n`, or null.
{% macro get_label_index(n, labels) -%}
CASE {% for label in labels %}WHEN {{ n }}:{{ label.name }} THEN {{ loop.index0 }} {% endfor %}END
{%- endmacro %}

// The key of `n` as a node of `label`, in its stored type. A composite key is a list.
{% macro get_stored_key(n, label) -%}
{% if label.key_properties | length > 1 %}[{% for key in label.key %}{{ n }}.{{ key }}{% if not loop.last %}, {% endif %}{% endfor %}]
{%- elif label.key %}{{ n }}.{{ label.key }}{% else %}elementId({{ n }}){% endif %}
{%- endmacro %}

// The expression `key` as a string, or null. `format_key` in store/literals.py joins parts alike.
{% macro convert_key(key, label) -%}
{% if label.has_compound_key %}substring(reduce(keyText = '', keyPart IN [] + {{ key | safe }} | keyText + ','
    + replace(replace(toStringOrNull(keyPart), '\\', '\\\\'), ',', '\\,')), 1)
{%- else %}toStringOrNull({{ key | safe }}){% endif %}
{%- endmacro %}

// The key of `n` as a node of `label`, as a string, or null.
{% macro get_label_key_text(n, label) -%}
{{ convert_key(get_stored_key(n, label), label) }}
{%- endmacro %}

// The key of `n` as a string, or null if `n` is not a member. It does not fail on a deleted node.
{% macro get_key_text(n, labels) -%}
CASE {% for label in labels %}WHEN {{ n }}:{{ label.name }} THEN {{ get_label_key_text(n, label) }} {% endfor %}END
{%- endmacro %}

// The stored value of `feature` on `n`.
{% macro get_input(n, feature) -%}
{% if feature.secondary_labels %}labels({{ n }}){% else %}{{ n }}.{{ feature.property }}{% endif %}
{%- endmacro %}

// The type expression of a relationship pattern, such as `:A|B`. Empty if all types are included.
// If none is, it is a type that joins only hopvec's own nodes.
{% macro format_type_filter(definition) -%}
{% if not definition.other_relationships %}:{% for relationship in definition.relationships %}{{ relationship.type }}{% if not loop.last %}|{% endif %}{% else %}HOPVEC_RETAINS{% endfor %}{% endif %}
{%- endmacro %}

// The columns `codes` and `weights` of the relationships `r` of `n`. See sampling/coalesce.py.
// An empty column is `collect(null)`: a constant would be a grouping key, and yield no row.
{% macro collect_edge_attributes(definition) -%}
{% if definition.has_edge_attributes %}collect(CASE {% for relationship in definition.relationships %}WHEN r:{{ relationship.type }} THEN {{ 2 * loop.index0 }} {% endfor %}ELSE {{ 2 * definition.relationships | length }} END
      + CASE WHEN startNode(r) = n THEN 0 ELSE 1 END){% else %}collect(null){% endif %} AS codes,
    {% if definition.weighted_relationships %}collect(coalesce(CASE {% for relationship in definition.weighted_relationships %}WHEN r:{{ relationship.type }} THEN toFloatOrNull(r.{{ relationship.weight }}) {% endfor %}END, NaN)){% else %}collect(null){% endif %} AS weights
{%- endmacro %}

// Whether `n` has none of the labels before `labels[label_index]`, which would take precedence.
{% macro has_no_earlier_label(n, labels, label_index) -%}
{% if label_index %}NOT {{ has_any_label(n, labels[:label_index]) }}{% else %}true{% endif %}
{%- endmacro %}

// A subquery that returns, as `n`, each node with one of `labels` exactly once.
{% macro match_nodes(labels) -%}
CALL () {
{%- for label in labels %}
  MATCH (n:{{ label.name }}) WHERE {{ has_no_earlier_label('n', labels, loop.index0) }} RETURN n{% if not loop.last %} UNION ALL{% endif %}
{%- endfor %}
}
{%- endmacro %}

// The label expression with which an index finds a node of `label` by its key.
{% macro format_key_labels(label) -%}
:{{ label.name }}{% if label.key_label %}:{{ label.key_label }}{% endif %}
{%- endmacro %}

// A pattern, with a WHERE if needed, that binds `a` by parameters named after the key of `label`.
{% macro match_by_key(label) -%}
{% if label.key %}(a{{ format_key_labels(label) }} { {%- for key in label.key_properties %}{{ key }}: ${{ key }}{% if not loop.last %}, {% endif %}{% endfor %}}){% else %}(a:{{ label.name }}) WHERE elementId(a) = $id{% endif %}
{%- endmacro %}
