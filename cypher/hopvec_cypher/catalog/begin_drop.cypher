// From now on no version is live or can become so, and workers do not reinstall the trigger.
% from 'macros/catalog.cypher' import lock_embedding
MATCH (e:HopvecEmbedding {name: $name, uid: $uid})
{{ lock_embedding() }}
SET e.dropping = true, e.live = []
REMOVE e.active, e.property
