"""Which slow libraries a new process imports, and the patches that make PyG importable."""

import subprocess
import sys

DEFAULT_METHOD_THEN_PYG = """
import inspect, sys, torch
import hopvec
from hopvec.nn.serialization import load_encoder, save_encoder
from hopvec.operations import train
from tests.unit.model_support import build_typed_graph, train_on_cpu

load_encoder(*save_encoder(train_on_cpu(build_typed_graph(), steps=1).encoder))
print({"torch_geometric", "scipy", "sklearn", "sympy", "torch._dynamo"} & set(sys.modules))

print(inspect.signature(hopvec.Client.to_pyg).return_annotation)

import hopvec.operations.to_pyg
from torch_geometric.nn import Sequential, SimpleConv
model = Sequential("x: Tensor, edges -> Tensor", [(SimpleConv("mean"), "x, edges -> x")])
print(model(torch.tensor([[1.0], [2.0], [4.0]]), torch.tensor([[1, 2], [0, 0]])).tolist())
"""


def test_pyg_is_imported_only_on_demand_and_is_then_usable():
    """One process checks all three, because each import of torch and PyG takes seconds."""
    output = subprocess.check_output([sys.executable, "-c", DEFAULT_METHOD_THEN_PYG], text=True)
    slow_modules, return_annotation, conv_output = output.splitlines()
    assert slow_modules == "set()"
    assert return_annotation == "<class 'torch_geometric.data.data.Data'>"
    assert conv_output == "[[3.0], [0.0], [0.0]]"
