// Two commands that create one name at once must not both succeed.
CREATE CONSTRAINT hopvec_embedding_name IF NOT EXISTS
FOR (e:HopvecEmbedding) REQUIRE e.name IS UNIQUE
