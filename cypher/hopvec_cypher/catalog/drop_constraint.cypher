// Drop the constraint of create_constraint.cypher.
DROP CONSTRAINT hopvec_embedding_name IF EXISTS
