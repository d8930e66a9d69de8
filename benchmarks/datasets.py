"""The data sets of the quality benchmarks, and the format of their tables."""

import sys
from collections.abc import Iterable, Sequence

from tests.support.public_datasets import Dataset

__all__ = ["MAIN_DATASETS", "Dataset", "format_cell", "print_table"]

MAIN_DATASETS = ["cora", "citeseer", "pubmed", "amazon_photo"]


def format_cell(probe: float, precision: float, seconds: float | None = None) -> str:
    """Return "probe / P@10", followed by the training time if there is one."""
    return f"{probe:.1f} / {precision:.1f}" + ("" if seconds is None else f" ({seconds:.1f} s)")


def print_table(cells: Iterable[Sequence[str]]) -> None:
    """Print (column, row, text) triples as Markdown. Each also goes to stderr as it arrives."""
    table: dict[str, dict[str, str]] = {}
    for column, row, text in cells:
        print(column, row, text, sep="\t", file=sys.stderr)
        table.setdefault(row, {})[column] = text
    columns = list(dict.fromkeys(column for texts in table.values() for column in texts))
    print("| |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for row, texts in table.items():
        print("|", row, "|", " | ".join(texts.get(column, "") for column in columns), "|")
