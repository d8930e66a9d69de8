"""Streaming writers for Parquet and NumPy files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy from pyarrow.parquet import ParquetWriter

from hopvec.errors import InputError
from hopvec.store.vector_export import VectorBatch


class ExportCounts(NamedTuple):
    """The number of rows in a file, and of the nodes that were omitted for having no vector."""

    row_count: int = 0
    missing_count: int = 0

    def add_batch(self, batch: VectorBatch) -> ExportCounts:
        """Return the counts with those of `batch` added."""
        return ExportCounts(self.row_count + len(batch.ids), self.missing_count + batch.missing)


def _write_parquet(path: Path, batches: Iterable[VectorBatch], dim: int) -> ExportCounts:
    if find_spec("pyarrow") is None:
        raise InputError(
            "Parquet needs an extra. Run `pip install 'hopvec[parquet]'`, or write a .npz file."
        )
    schema = pa.schema(
        {"label": pa.string(), "key": pa.string(), "vector": pa.list_(pa.float32(), dim)}
    )
    counts = ExportCounts()
    with ParquetWriter(path, schema, use_dictionary=["label"]) as writer:
        for batch in batches:
            vectors = pa.FixedSizeListArray.from_arrays(batch.vectors.ravel(), dim)
            writer.write_table(pa.table([batch.labels, batch.keys, vectors], schema=schema))
            counts = counts.add_batch(batch)
    return counts


def _write_npy(path: Path, batches: Iterable[VectorBatch], dim: int) -> ExportCounts:
    with _spool_batches(path.parent, batches, dim) as spool, path.open("wb") as file:
        _write_array(file, spool.counts.row_count, spool.read_batches())
    return spool.counts


def _write_npz(path: Path, batches: Iterable[VectorBatch], dim: int) -> ExportCounts:
    with _spool_batches(path.parent, batches, dim) as spool, ZipFile(path, "w") as archive:
        for column in ("label", "key", "vector"):
            with archive.open(f"{column}.npy", "w", force_zip64=True) as file:
                chunks = (records[column] for records in spool.read_batches())
                _write_array(file, spool.counts.row_count, chunks)
    return spool.counts


class _Spool:
    """Buffers batches on disk until the row count and string widths of the header are known."""

    def __init__(self, file: IO[bytes], dim: int) -> None:
        self.counts = ExportCounts()
        self._file, self._dim = file, dim
        self._label_width = self._key_width = 1
        self._batch_count = 0

    def append_batch(self, batch: VectorBatch) -> None:
        self._label_width = max([self._label_width, *map(len, batch.labels)])
        self._key_width = max([self._key_width, *map(len, batch.keys)])
        records = np.empty(len(batch.ids), self._dtype)
        records["label"], records["key"] = batch.labels, batch.keys
        records["vector"] = batch.vectors
        np.save(self._file, records, allow_pickle=False)
        self._batch_count += 1
        self.counts = self.counts.add_batch(batch)

    def read_batches(self) -> Iterator[NDArray[np.void]]:
        """Yield each batch as a structured array with the final string widths."""
        self._file.seek(0)
        for _ in range(self._batch_count):
            yield np.load(self._file).astype(self._dtype)

    @property
    def _dtype(self) -> np.dtype[np.void]:
        return np.dtype(
            [
                ("label", f"U{self._label_width}"),
                ("key", f"U{self._key_width}"),
                ("vector", np.float32, (self._dim,)),
            ]
        )


@contextmanager
def _spool_batches(directory: Path, batches: Iterable[VectorBatch], dim: int) -> Iterator[_Spool]:
    with TemporaryFile(dir=directory) as file:  # not in /tmp, which may be a RAM disk
        spool = _Spool(file, dim)
        for batch in batches:
            spool.append_batch(batch)
        yield spool


def _write_array(file: IO[bytes], row_count: int, chunks: Iterable[NDArray[Any]]) -> None:
    for index, chunk in enumerate(chunks):
        if index == 0:
            descr, shape = npy.dtype_to_descr(chunk.dtype), (row_count, *chunk.shape[1:])
            npy.write_array_header_1_0(
                file, {"descr": descr, "fortran_order": False, "shape": shape}
            )
        file.write(chunk.tobytes())


# By file suffix. A writer takes the path, at least one batch, and the dimension of the vectors.
WRITERS: dict[str, Callable[[Path, Iterable[VectorBatch], int], ExportCounts]] = {
    ".parquet": _write_parquet,
    ".npz": _write_npz,
    ".npy": _write_npy,
}
