// Macros over a matcher, the map that store/matching.py builds for a key or a filter value.
% from 'macros/nodes.cypher' import convert_key, format_key_labels, get_stored_key

// A subquery that returns `keyedNode` and `isPreferred` for up to two nodes of `label` whose key
// `matcher` matches, preferred matches first. Both branches use an index seek. `imports` lists the
// outer variables that `matcher` refers to.
{% macro find_by_key(label, matcher, has_ranges, imports='') -%}
CALL ({{ imports | safe }}) {
  CALL ({{ imports | safe }}) {
{% if label.key_properties | length > 1 %}
    MATCH (keyedNode{{ format_key_labels(label) }}) WHERE {% for key in label.key %}(keyedNode.{{ key }} IN {{ matcher | safe }}.parts[{{ loop.index0 }}].values
      {%- if has_ranges %} OR any(bounds IN {{ matcher | safe }}.parts[{{ loop.index0 }}].ranges WHERE bounds[0] <= keyedNode.{{ key }} <= bounds[1]){% endif %}){% if not loop.last %} AND {% endif %}{% endfor +%}
    RETURN keyedNode
{% else %}
    MATCH (keyedNode{{ format_key_labels(label) }}) WHERE {{ get_stored_key('keyedNode', label) }} IN {{ matcher | safe }}.values RETURN keyedNode
{% if has_ranges and label.key %}
    UNION
    UNWIND {{ matcher | safe }}.ranges AS bounds
    MATCH (keyedNode{{ format_key_labels(label) }}) WHERE bounds[0] <= keyedNode.{{ label.key }} <= bounds[1] RETURN keyedNode
{% endif %}
{% endif %}
  }
  WITH keyedNode, {{ get_stored_key('keyedNode', label) }} AS storedKey, {{ matcher | safe }}.preferred AS preferred
  RETURN keyedNode, storedKey IN preferred OR coalesce({{ convert_key('storedKey', label) }} IN preferred, false) AS isPreferred
  ORDER BY isPreferred DESC LIMIT 2
}
{%- endmacro %}

// Whether `node.property`, or an item of it, matches the filter at `index` in $where.
{% macro matches_filter(property, index) -%}
CASE WHEN node.{{ property }} IS NULL THEN $where[{{ index }}].matchesNull
      ELSE node.{{ property }} IN $where[{{ index }}].values OR any(item IN [] + node.{{ property }}
        WHERE item IN $where[{{ index }}].values OR any(bounds IN $where[{{ index }}].ranges WHERE bounds[0] <= item <= bounds[1])) END
{%- endmacro %}
