"""Deterministic neighbor sampling, and the invalidation of vectors that a change affects."""
