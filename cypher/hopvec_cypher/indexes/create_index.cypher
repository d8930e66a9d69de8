// Create the vector index of one version and label. Quantization is disabled because it reduced
// recall at 10 to 0.91 on Neo4j 5.26, and to 0.53 on 2026.08.
// Template: `index`, `label`, `vector`, `dim`.
// Returns: nothing.
CREATE VECTOR INDEX {{ index }} IF NOT EXISTS FOR (n:{{ label }}) ON n.{{ vector }}
OPTIONS {indexConfig: {`vector.dimensions`: {{ dim }}, `vector.similarity_function`: 'cosine',
  `vector.quantization.enabled`: false}}
