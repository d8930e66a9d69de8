"""Training data, splits, losses, metrics and the trainer."""
