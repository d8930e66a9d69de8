"""Access to Neo4j: the catalog, the job queue, the trigger, graph reads and vector writes."""
