// Returns a new `fencingToken` for writes that no job requested, and the `live` versions.
% from 'macros/catalog.cypher' import next_fencing_token
replan=skip
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ next_fencing_token() }}
RETURN e.counter AS fencingToken, e.live AS live
