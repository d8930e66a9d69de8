"""Graph-neural-network embeddings that stay fresh inside Neo4j."""

import os

from hopvec.errors import HopvecError
lazy from hopvec.api import Client  # importing the driver would slow down `hopvec --help`

__all__ = ["Client", "HopvecError"]

# OpenMP reads this once, when torch is imported, and this module runs before any that imports it.
# With the default policy, idle threads busy-wait on cores that the driver and a local Neo4j need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
