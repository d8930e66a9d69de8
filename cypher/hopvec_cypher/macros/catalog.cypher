// Clauses and expressions on the HopvecEmbedding node `e`.

// Lock `e` until the commit, which serializes claims and changes to its versions.
{% macro lock_embedding() %}SET e.counter = e.counter + 1{% endmacro %}

// Take the next fencing token, which is then `e.counter`. This also locks `e`.
{% macro next_fencing_token() %}{{ lock_embedding() }}{% endmacro %}

// The name of the vector property of `version`, as `PropertyNames.vector` spells it.
{% macro vector_property(version) %}e.name + '_v' + {{ version }}{% endmacro %}
