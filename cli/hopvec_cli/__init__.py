"""The `hopvec` command."""
