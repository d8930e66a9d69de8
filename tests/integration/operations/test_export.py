"""`hopvec export` writes the stored vectors atomically."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hopvec.api import Client
from hopvec.errors import NotReadyError
from tests.support.module_fixtures import open_module_context
from tests.unit.export.support import SUFFIXES, read_export


@pytest.fixture(scope="module")
def shop(servers):
    """Version 1 is read in three batches. Version 2 is not backfilled."""
    with open_module_context(servers) as context:
        context.graph.run_without_trigger(
            "UNWIND range(0, 299) AS i CREATE (:Product {k: i, x: sin(i)})"
            "-[:IN]->(:Shelf {k: 'étagère \"' + reduce(s = '', j IN range(0, i) | s + '棚'), "
            "y: cos(i)})"
            "-[:IN]->(:Room {k: i})"
        )
        context.graph.run_without_trigger("CREATE (:Product {x: 1.0})")
        context.client.create("e", ["Product", "Shelf"], context="Room", keys="k", trigger=False)
        context.client.train("e", method="untrained", dim=2048)
        context.client.backfill("e", index=False)
        context.client.train("e", method="untrained", dim=4)
        yield context


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_file_contains_stored_vectors(shop, tmp_path, suffix):
    path = tmp_path / f"vectors{suffix}"
    result = shop.cli.run_json(f"export e --out {path}")
    assert result == {"path": str(path), "version": 1, "dim": 2048, "nodes": 600, "missing": 0}
    expected_rows = shop.graph.run(
        "MATCH (n) WHERE n.e_v1 IS NOT NULL RETURN labels(n)[0], toString(n.k), n.e_v1 "
        "ORDER BY id(n)"
    )
    labels, keys, vectors = read_export(path)
    assert list(zip(labels, keys, strict=True)) == [row[:2] for row in expected_rows]
    assert vectors.dtype == np.float32
    assert_array_equal(vectors, np.array([row[2] for row in expected_rows], np.float32))
    assert list(tmp_path.iterdir()) == [path]


def test_nodes_without_vector_are_counted(shop, tmp_path):
    shop.graph.run_without_trigger(
        "CREATE (:Product:New {k: -1}), (:Product:New {k: -2, e_v1: [1.0]})"
    )
    result = shop.cli(f"export e@1 --out {tmp_path}/e.npy")
    shop.graph.run_without_trigger("MATCH (n:New) DELETE n")
    assert result.stdout.startswith("Wrote 600 vectors of e@1")
    assert "because they have no vector: 2." in result.stderr


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("e --out {}/e.csv", 2, "End its name in .parquet or .npz or .npy"),
        ("e --out {}/nowhere/e.npz", 2, "No such file or directory"),
        ("e --out {}/directory.npz", 2, "is not a file"),
        ("e@2 --out {}/e.npz", 4, "Run `hopvec backfill e@2`"),
        ("e@3 --out {}/e.npz", 3, "no version 3"),
        ("other --out {}/e.npz", 3, "no embedding called 'other'"),
    ],
)
def test_rejected_export_writes_no_file(shop, tmp_path, arguments, exit_code, message):
    (tmp_path / "directory.npz").mkdir()
    assert message in shop.cli.run_failing(f"export {arguments.format(tmp_path)}", exit_code)
    assert [path.name for path in tmp_path.iterdir()] == ["directory.npz"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_interrupted_export_keeps_existing_file(shop, tmp_path, suffix):
    def interrupt_at_midpoint(phase, completed, total):
        if completed > total / 2:
            raise KeyboardInterrupt

    path = tmp_path / f"e{suffix}"
    path.write_text("earlier")
    with (
        Client(settings=shop.graph.settings, progress=interrupt_at_midpoint) as client,
        pytest.raises(KeyboardInterrupt),
    ):
        client.export("e", path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_version_retired_during_export_writes_no_file(shop, tmp_path):
    version = shop.client.train("e", method="untrained", dim=4).version
    shop.client.backfill("e", version, index=False)
    with (
        Client(
            settings=shop.graph.settings, progress=lambda *_: shop.client.retire("e", version)
        ) as client,
        pytest.raises(NotReadyError, match="no full set of vectors"),
    ):
        client.export("e", tmp_path / "e.npz", version)
    assert not list(tmp_path.iterdir())
