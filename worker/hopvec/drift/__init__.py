"""Compare the graph with the reference profile that each version stores."""
