"""Implementations of the `Graph` protocol on Neo4j."""
