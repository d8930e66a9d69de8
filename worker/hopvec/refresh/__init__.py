"""Plan which vectors a change affects, recompute them, and write them back."""
