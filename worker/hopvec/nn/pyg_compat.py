"""Import PyTorch Geometric, with two patches for PyG 2.8. The import takes seconds.

Import PyG's names from this module. Delete it when a PyG release needs neither patch.
"""

from types import SimpleNamespace
from typing import Any, get_type_hints

import torch

# PyG 2.8 decorates two pooling classes with `torch.jit.script`, which torch 2.16 no longer has.
if _is_script_missing := not hasattr(torch.jit, "script"):
    vars(torch.jit)["script"] = lambda definition: definition
try:
    from torch_geometric import EdgeIndex, inspector
    from torch_geometric.data import Data
    from torch_geometric.nn import (
        DeepGraphInfomax,
        GCNConv,
        Linear,
        SAGEConv,
        SimpleConv,
        sequential,
    )
    from torch_geometric.nn.aggr import Aggregation, LSTMAggregation
finally:
    if _is_script_missing:
        del vars(torch.jit)["script"]

__all__ = [
    "Aggregation",
    "Data",
    "DeepGraphInfomax",
    "EdgeIndex",
    "GCNConv",
    "LSTMAggregation",
    "Linear",
    "SAGEConv",
    "SimpleConv",
]


def _evaluate_type_hint(hint: object, namespace: dict[str, Any]) -> Any:
    return get_type_hints(SimpleNamespace(__annotations__={"hint": hint}), namespace)["hint"]


# PyG 2.8's `eval_type` calls a private function of `typing` whose signature Python 3.15 changed.
# Without this patch, no `MessagePassing` layer can be constructed.
inspector.eval_type = sequential.eval_type = _evaluate_type_hint
