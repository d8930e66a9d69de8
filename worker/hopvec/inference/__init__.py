"""Stored models, and the computation of their outputs."""
