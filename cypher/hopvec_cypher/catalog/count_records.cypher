// How many `models` and `jobs` name the embedding $name.
RETURN COUNT { (:HopvecModel {embedding: $name}) } AS models, COUNT { (:HopvecJob {embedding: $name}) } AS jobs
