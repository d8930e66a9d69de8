"""The benchmarks behind the figures in the docs. Run each with `python -m benchmarks.NAME`."""

from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
