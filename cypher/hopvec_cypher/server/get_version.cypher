// Read the server's version. From Neo4j 2025.05 on, a second component describes Cypher.
// Returns: `version` and `edition`.
CALL dbms.components() YIELD name, versions, edition WHERE name = 'Neo4j Kernel'
RETURN versions[0] AS version, edition
