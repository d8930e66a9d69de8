// Delete the models of $name, unless an embedding has that name.
MATCH (m:HopvecModel {embedding: $name}) WHERE NOT EXISTS { (:HopvecEmbedding {name: $name}) }
DETACH DELETE m
