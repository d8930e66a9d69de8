"""Array types, the `Graph` protocol and CSR helpers."""
