// The stored `artifact` of one version, and its `format`.
MATCH (:HopvecEmbedding {name: $name, uid: $uid}), (m:HopvecModel {embedding: $name, version: $version})
RETURN m.artifact AS artifact, m.format AS format
