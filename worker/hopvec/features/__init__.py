"""Type inference for node properties, and their encoding as a feature matrix."""
