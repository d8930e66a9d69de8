// Store $lists.vectors and the values of `heads` on the nodes $lists.ids. The write is conditional: it
// locks the node, compares its key with $lists.keys, and yields to a higher stored fencing token. A null
// key means that the node should have no outputs, and an entry of $lists.errors that it cannot be encoded.
// Returns the columns of `admit_write`, and how many vectors `changed`.
//
// An equal vector is not written again, which spares the index. Its token still advances, or an earlier
// task could overwrite it later. A stored token above the counter is not hopvec's, and is ignored.
//
// All locks are taken before the first write. A deadlock can form only during that short phase.
% from 'macros/node_writes.cypher' import admit_write, lock_node
% from 'macros/nodes.cypher' import get_key_text
{{ admit_write(features) }}
CALL (admitted) {
  MATCH (e:HopvecEmbedding {name: $name, uid: $uid}) WHERE admitted AND $version IN e.live
  UNWIND range(0, size($lists.ids) - 1) AS i
  MATCH (n) WHERE id(n) = $lists.ids[i]
% if not with_vectors
    AND coalesce($lists.keys[i]{% for property in names.all %}, n.{{ property }}{% endfor %}) IS NOT NULL
% endif
  {{ lock_node('n') }}
  RETURN collect(i) AS lockedRows
}
CALL (lockedRows) {
  UNWIND lockedRows AS i
  MATCH (n) WHERE id(n) = $lists.ids[i]
  WITH i, n, {{ get_key_text('n', labels) }} AS key
  WHERE coalesce(key = $lists.keys[i], key IS NULL AND $lists.keys[i] IS NULL)
    AND CASE WHEN n.{{ names.fencing_token }} > $fencingToken
      THEN NOT EXISTS { MATCH (current:HopvecEmbedding {name: $name}) WHERE current.counter >= n.{{ names.fencing_token }} }
      ELSE true END
  SET n.{{ names.fencing_token }} = CASE WHEN key IS NOT NULL THEN $fencingToken END, n.{{ names.encoding_error }} = $lists.errors[i]
% for property in names.heads
  SET n.{{ property }} = $lists.head{{ loop.index0 }}[i]
% endfor
% if with_vectors
  WITH n, n.{{ names.vector }} AS old, $lists.vectors[i] AS new
  WHERE CASE WHEN old IS :: LIST<FLOAT NOT NULL> NOT NULL
    THEN size(old) <> size(new) OR NOT all(d IN range(0, size(new) - 1) WHERE abs(old[d] - new[d]) < $tolerance)
    ELSE true END
  CALL db.create.setNodeVectorProperty(n, $property, new)
% else
  WITH n WHERE n.{{ names.vector }} IS NOT NULL
  REMOVE n.{{ names.vector }}
% endif
  RETURN count(*) AS changed
}
RETURN admitted, triggersKnown, activity, changed
