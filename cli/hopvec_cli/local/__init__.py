"""A private Neo4j and Redis on this machine, with no Docker and no root."""
