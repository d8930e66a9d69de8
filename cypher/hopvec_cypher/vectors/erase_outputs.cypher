// Remove a version's properties from the nodes $lists.ids, unless the version is live again.
% from 'macros/node_writes.cypher' import admit_write, lock_node
{{ admit_write(features) }}
CALL (admitted) {
  WITH * WHERE admitted AND NOT EXISTS { MATCH (e:HopvecEmbedding {name: $name}) WHERE $version IN e.live }
  UNWIND $lists.ids AS id
  MATCH (n) WHERE id(n) = id
  {{ lock_node('n') }}
  RETURN collect(n) AS nodes
}
FOREACH (n IN nodes | REMOVE {% for property in names.all %}n.{{ property }}{% if not loop.last %}, {% endif %}{% endfor %})
RETURN admitted, triggersKnown, activity, size(nodes) AS changed
