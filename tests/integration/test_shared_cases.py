"""The reported inputs in ../shared/cases give their right results through the CLI.

tests/unit/features and tests/integration/training cover each kind of input without those files.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.unit.model_support import compute_purity

CASES = Path(__file__).parents[3] / "shared" / "cases"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CASES.is_dir(), reason="the cases are not beside ../shared/data"),
]


def load_case(graph, file_name):
    path = CASES / file_name
    if path.suffix == ".py":
        return runpy.run_path(str(path))["load_graph"](graph.driver)
    lines = [line for line in path.read_text().splitlines() if not line.startswith("//")]
    for statement in filter(str.strip, "\n".join(lines).split(";")):
        graph.run(statement)


def build_embedding(graph, cli, name, label, options=""):
    """Return the keys of `label`, sorted, and their vectors."""
    print(cli(f"create {name} --label {label} {options} --no-trigger").output)
    print(cli(f"train {name} --device cpu").output)
    cli(f"backfill {name} --device cpu")
    keys, vectors = zip(
        *graph.run(f"MATCH (n:{label}) RETURN n.id, n.{name}_v1 ORDER BY n.id"), strict=True
    )
    return np.array(keys), torch.tensor(vectors)


def test_chunk_positions(graph, cli):
    load_case(graph, "chunk_positions.py")
    keys, vectors = build_embedding(graph, cli, "chunks", "Chunk", "--key id")
    assert compute_purity(vectors, np.strings.partition(keys, "-")[0], k=10) >= 0.9


def test_activity_records(graph, cli):
    load_case(graph, "activity_records.py")
    vectors = {}
    for name, option in {
        "plain": "",
        "weighted": "--weight weight",
        "advised": "--identity Record",
    }.items():
        options = f"--context Title --context Link --context App {option}"
        keys, vectors[name] = build_embedding(graph, cli, name, "Record", options)
        assert compute_purity(vectors[name], keys % 6) >= 0.9
    assert torch.linalg.vecdot(vectors["plain"], vectors["weighted"]).mean() < 0.99


def test_ratings(graph, cli):
    load_case(graph, "ratings.py")
    options = "--label Movie --identity Movie --weight rating"
    keys, vectors = build_embedding(graph, cli, "viewers", "Viewer", options)
    assert compute_purity(vectors, keys % 4) >= 0.9


def test_secondary_labels(graph, cli):
    load_case(graph, "secondary_labels.py")
    keys, vectors = build_embedding(graph, cli, "entities", "__Entity__", "--context Document")
    numbers = np.strings.slice(keys, len("entity"), None).astype(int)
    assert min(compute_purity(vectors, numbers % 3), compute_purity(vectors, numbers % 5)) >= 0.9
    hits = cli.run_json("similar entities entity0 --among Person")
    assert [int(hit["key"].removeprefix("entity")) % 3 for hit in hits] == [0] * 10


@pytest.mark.parametrize(
    ("file_name", "label", "twins"),
    [
        (
            "european_numbers.py",
            "Town",
            {f"{name}_text": name for name in ("population", "latitude", "factor", "price")},
        ),
        (
            "list_literals.py",
            "Listing",
            {f"tags_{name}": "tags" for name in ("python", "json", "braces", "sep")},
        ),
        (
            "timestamp_formats.py",
            "Event",
            dict.fromkeys(["mixed_units", "mixed_types", "zoned"], "native"),
        ),
    ],
)
def test_text_values_equal_their_native_twins(graph, cli, file_name, label, twins):
    load_case(graph, file_name)
    vectors = {
        name: build_embedding(graph, cli, name, label, f"--key id --feature {name}")[1]
        for name in {*twins, *twins.values()}
    }
    for name, twin in twins.items():
        torch.testing.assert_close(vectors[name], vectors[twin], atol=1e-4, rtol=0)


def test_mixed_case_categories(graph, cli):
    load_case(graph, "mixed_case_categories.cypher")
    build_embedding(graph, cli, "terms", "Term")
    assert "a category with 3 values" in cli("show terms").stdout
    (hit,) = cli.run_json("similar terms 0 -k 1 --where type=person")
    assert hit["score"] == pytest.approx(1, abs=1e-4)


def test_composite_keys(graph, cli):
    load_case(graph, "composite_keys.cypher")
    for index, (options, expected_key) in enumerate(
        [
            ("Account", ["tenant", "code"]),
            ("Account --key tenant --key code", ["tenant", "code"]),
            ("Handle", "key"),
            ("Student", "id"),
        ]
    ):
        (label,) = cli.run_json(f"create e{index} --label {options}")["definition"]["labels"]
        assert label["key"] == expected_key
        assert [
            feature["property"] for feature in label["features"] if feature.get("on", True)
        ] == ["balance"]


def test_date_key_and_filter(graph, cli):
    load_case(graph, "date_key_and_filter.cypher")
    build_embedding(graph, cli, "days", "Day")
    build_embedding(graph, cli, "shifts", "Shift")
    assert len(cli.run_json("similar days 2024-01-05")) == 10
    hits = cli.run_json("similar shifts 1 -k 3 --where opened=2020-01-02")
    assert [hit["key"] % 3 for hit in hits] == [1] * 3
