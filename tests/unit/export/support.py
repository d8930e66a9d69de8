"""Read exported files back."""

import numpy as np
import pyarrow.parquet

SUFFIXES = [".parquet", ".npz", ".npy"]


def read_export(path):
    """Return the labels, the keys and the matrix of vectors."""
    if path.suffix == ".parquet":
        table = pyarrow.parquet.read_table(path)
        vectors = np.stack(table["vector"].to_numpy())
        return table["label"].to_pylist(), table["key"].to_pylist(), vectors
    file = np.load(path, allow_pickle=False)
    return file["label"].tolist(), file["key"].tolist(), file["vector"]
