"""The streaming file writers."""

import sys
import tracemalloc

import numpy as np
import pytest

from hopvec.errors import InputError
from hopvec.export.writers import WRITERS
from hopvec.store.vector_export import VectorBatch
from tests.unit.export.support import SUFFIXES, read_export


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_peak_memory_is_independent_of_file_size(tmp_path, suffix):
    def generate_batches():
        for batch_index in range(50):
            keys = [f"{batch_index}-{row}" for row in range(1000)]
            yield VectorBatch(
                np.arange(1000), ["A"] * 1000, keys, np.full((1000, 256), batch_index, "f4"), 0
            )

    tracemalloc.start()
    WRITERS[suffix](tmp_path / f"big{suffix}", generate_batches(), 256)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    _, keys, vectors = read_export(tmp_path / f"big{suffix}")
    assert peak_bytes < vectors.nbytes / 5
    assert (keys[-1], vectors[-1, -1]) == ("49-999", 49)


def test_parquet_without_pyarrow_names_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"pip install 'hopvec\[parquet\]'"):
        WRITERS[".parquet"](tmp_path / "vectors.parquet", [], 4)
