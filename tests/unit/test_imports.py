"""The effects of importing hopvec in a new process. Tests that load torch are in integration/."""

import subprocess
import sys

import pytest

INTERCEPT_TORCH_IMPORT = """
import importlib, os, sys

def exit_on_torch_import(event, arguments):
    if event == "import" and arguments[0] == "torch":
        print(os.getenv("OMP_WAIT_POLICY"), flush=True)
        os._exit(0)

sys.addaudithook(exit_on_torch_import)
importlib.import_module({module_name!r}).torch
"""


def run_python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


@pytest.mark.parametrize(
    "module_name",
    [
        "hopvec.operations.evaluate",
        "hopvec.operations.to_pyg",
        "hopvec.operations.doctor",
        "hopvec.operations.train",
        "hopvec.nn.pyg_compat",
    ],
)
def test_omp_wait_policy_is_set_before_torch_import(monkeypatch, module_name):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    assert run_python(INTERCEPT_TORCH_IMPORT.format(module_name=module_name)) == "PASSIVE"


def test_explicit_omp_wait_policy_is_kept(monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "ACTIVE")
    assert run_python("import hopvec, os; print(os.environ['OMP_WAIT_POLICY'])") == "ACTIVE"
