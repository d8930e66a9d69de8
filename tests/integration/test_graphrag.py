"""The neo4j-graphrag example returns the same hits as `hopvec similar`."""

import sys

import pytest

from examples import graphrag_retriever


def test_retriever_searches_active_version(graph, client, monkeypatch, capsys):
    graph.run_without_trigger(
        "UNWIND range(0, 29) AS i CREATE (:Airport {code: 'A' + i, desc: 'Airport ' + i, "
        "lat: 50 * sin(i), lon: 90 * cos(3 * i)})"
    )
    client.create("airports", "Airport", keys="code", trigger=False)
    for version in (1, 2):
        client.train("airports", method="untrained", dim=4 * version, seed=version)
    client.backfill("airports", 2)
    for variable, value in graph.settings.to_environment().items():
        monkeypatch.setenv(variable, value)

    monkeypatch.setattr(sys, "argv", ["graphrag_retriever.py", "A7"])
    graphrag_retriever.main()
    assert capsys.readouterr().out.splitlines() == [
        f"{hit.key} {hit.score:.4f} Airport {hit.key[1:]}"
        for hit in client.similar("airports", "A7", 5)
    ]

    monkeypatch.setattr(sys, "argv", ["graphrag_retriever.py", "XXX"])
    with pytest.raises(SystemExit, match="No airport 'XXX' has a vector"):
        graphrag_retriever.main()
