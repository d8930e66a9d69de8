"""The outputs of a model's heads are written, refreshed, verified and erased with its vectors."""

from dataclasses import replace

import numpy as np
import pytest

from hopvec.inference.artifact import Model
from hopvec.inference.heads import LinearClassifierHead
from tests.support.application import create_items_embedding, load_items
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue

CLASSES = ["low", "middle", "high"]
LIST_OUTPUT_KEYS = (
    "MATCH (n) UNWIND keys(n) AS key WITH key WHERE key STARTS WITH 'items_' "
    "RETURN collect(DISTINCT key)"
)


@pytest.mark.parametrize("removal", ["retire", "drop", "drop leftovers"])
def test_head_outputs_follow_the_vector(graph, client, tmp_path, removal):
    load_items(graph, 40)
    create_items_embedding(client)
    client.train("items", method="untrained", dim=4)
    client.export_model("items", path := tmp_path / "model.safetensors")
    weight = np.random.default_rng(0).normal(size=(3, 4))
    head = LinearClassifierHead(CLASSES, weight, np.zeros(3))
    path.write_bytes(replace(Model.from_bytes(path.read_bytes()), heads=(head,)).to_bytes())
    client.import_model("items", path)
    client.backfill("items", 2, index=False)

    def assert_outputs_match_vectors():
        rows = graph.run(
            "MATCH (n:Item) RETURN n.items_v2, n.items_v2_prediction, n.items_v2_confidence"
        )
        for vector, prediction, confidence in rows:
            if vector is None:
                assert (prediction, confidence) == (None, None)
            else:
                scores = np.exp(weight @ vector)
                assert prediction == CLASSES[scores.argmax()]
                assert confidence == pytest.approx(scores.max() / scores.sum(), abs=1e-4)
        assert_vectors_current(client, "items")

    assert_outputs_match_vectors()
    graph.run("MATCH (n:Item) WHERE n.id < 10 SET n.price = 100 - n.price")
    graph.run("MATCH (n:Item {id: 20}) REMOVE n.id CREATE (:Item {id: -1, price: 3})")
    drain_queue(client, "items")
    assert graph.fetch_value("MATCH (n:Item) RETURN count(n.items_v2_prediction)") == 40
    assert_outputs_match_vectors()

    graph.run_without_trigger("MATCH (n:Item {id: 1}) SET n.items_v2_prediction = 'edited'")
    graph.run_without_trigger("MATCH (n:Item {id: 2}) REMOVE n.items_v2_confidence")
    assert sorted(client.verify("items", repair=True)[0].examples) == ["1", "2"]
    assert_outputs_match_vectors()

    if removal == "retire":
        client.retire("items", 2)
    else:
        if removal == "drop leftovers":
            graph.run("MATCH (n:HopvecEmbedding|HopvecModel) DETACH DELETE n")
        client.drop("items")
    assert graph.fetch_value(LIST_OUTPUT_KEYS) == []
