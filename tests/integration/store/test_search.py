"""Every search statement is accurate, returns `k` rows, and tolerates a version switch."""

import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from examples import air_routes, graphrag_retriever
from hopvec.definition import Label
from hopvec.errors import NotReadyError
from hopvec.store import indexes, search
from hopvec.store.database import Database
from hopvec.utils.progress import ignore_progress
from hopvec_cypher import cypher
from tests.support.module_fixtures import open_module_context
from tests.support.recall import compute_recall, compute_thresholds

REPOSITORY_ROOT = Path(__file__).parents[3]
PAGES = ["README.md", "docs/cypher.md", "docs/python.md", "docs/walkthrough.md", "docs/from-gds.md"]
AIRPORT = Label("Airport", "code")
NODE_COUNT = 1500


def read_statements(*pages):
    text = "".join((REPOSITORY_ROOT / page).read_text() for page in pages)
    return re.findall(r"```cypher\n(.*?)\n```", text, re.DOTALL)


(README_STATEMENT,) = read_statements("README.md")
(FILTERED_STATEMENT,) = [
    text for text in read_statements("docs/cypher.md") if "runways > 3" in text
]
(VECTOR_STATEMENT,) = read_statements("docs/python.md")


def measure_readme_recall(graph, vector_property, codes):
    """Run the README's statement for all `codes`, in one round trip."""
    body = README_STATEMENT.removeprefix("CYPHER 5").replace("$code", "code")
    rows = graph.run(
        "CYPHER 5 UNWIND $codes AS code RETURN COLLECT { "
        f"{body.replace('RETURN node.code, score', 'RETURN score')} }}",
        codes=codes,
    )
    thresholds = compute_thresholds(graph, AIRPORT, vector_property, codes)
    return compute_recall([scores for (scores,) in rows], thresholds)


def count_db_hits(plan):
    return plan.get("dbHits", 0) + sum(map(count_db_hits, plan.get("children", [])))


class TestGeneratedClusters:
    """Tight clusters of near-duplicates, in which an HNSW search can end in a local optimum."""

    @pytest.fixture(scope="class")
    @classmethod
    def context(cls, servers):
        with open_module_context(servers) as context:
            context.graph.run("CREATE CONSTRAINT FOR (n:Airport) REQUIRE n.code IS UNIQUE")
            generator = np.random.default_rng(0)
            centers = generator.normal(size=(30, 16)).repeat(NODE_COUNT // 30, axis=0)
            context.graph.run_without_trigger(
                "UNWIND range(0, size($x) - 1) AS i CREATE (:Airport {code: 'A' + i, x: $x[i], "
                "desc: 'Airport ' + i, runways: CASE WHEN i % 125 = 1 THEN 4 ELSE 1 END})",
                x=(centers + 0.1 * generator.normal(size=centers.shape)).tolist(),
            )
            context.client.create("airports", "Airport", features="x", trigger=False)
            context.client.train("airports", method="untrained", dim=16)
            context.client.backfill("airports")
            yield context

    def test_documented_statements_equal_printed_statements(self, context):
        printed_search, printed_request = context.client.statements("airports")
        assert README_STATEMENT == read_statements("docs/cypher.md")[0] == printed_search
        assert printed_search in context.cli("backfill airports").stdout
        statements = [*read_statements(*PAGES), graphrag_retriever.ACTIVE_VECTOR_QUERY.strip()]
        for statement in [*statements, printed_request, cypher("public/constraint", label=AIRPORT)]:
            assert statement.startswith("CYPHER 5"), statement

        def render_count(k, **options):
            base_count = search.compute_base_candidate_count(k, **options)
            statement = cypher("public/candidate_count", label=AIRPORT, base_count=base_count)
            return " " + statement.removeprefix("CYPHER 5 RETURN ").removesuffix("count")

        assert render_count(0) in graphrag_retriever.ACTIVE_VECTOR_QUERY
        for statement in filter(lambda text: "queryNodes" in text, statements):
            is_filtered = statement == FILTERED_STATEMENT
            assert render_count(10, is_filtered=is_filtered) + "candidates" in statement
            assert "'_Airport', candidates, " in statement

    def test_documented_statements_match_similar(self, context):
        graph = context.graph
        for code in ("A0", "A777", "A1499"):
            hits = context.client.similar("airports", code)
            expected_codes = [hit.key for hit in hits]
            assert [key for key, _ in graph.run(README_STATEMENT, code=code)] == expected_codes
            vector = graph.fetch_value(
                "MATCH (a:Airport {code: $code}) RETURN a.airports_v1", code=code
            )
            rows = graph.run(VECTOR_STATEMENT, vector=vector)
            assert [key for key, _ in rows] == [code, *expected_codes[:9]]
            items = graphrag_retriever.find_similar_airports(graph.driver, "neo4j", code, 10)
            assert [item.metadata["code"] for item in items] == expected_codes

    def test_documented_statements_cause_no_deprecation_warning(self, context):
        with context.graph.driver.session(notifications_min_severity="WARNING") as session:
            for statement in (README_STATEMENT, FILTERED_STATEMENT):
                statuses = session.run(statement, code="A0").consume().gql_status_objects
                assert [status for status in statuses if status.is_notification] == []

    @pytest.mark.parametrize(
        ("condition", "expected_count"),
        [
            ("node.runways > 3", 10),
            ("node.runways < 3", 10),
            ("node.code IN ['A0', 'A5', 'A900']", 2),
            ("node.runways > 9", 0),
        ],
    )
    def test_filtered_statement_returns_nearest_matches(self, context, condition, expected_count):
        expected_rows = context.graph.run(
            f"MATCH (a:Airport {{code: 'A0'}}), (node:Airport) WHERE node <> a AND {condition} "
            "RETURN node.code, vector.similarity.cosine(a.airports_v1, node.airports_v1) AS score "
            "ORDER BY score DESC LIMIT 10"
        )
        statement = FILTERED_STATEMENT.replace("node.runways > 3", condition)
        assert context.graph.run(statement, code="A0") == expected_rows
        assert len(expected_rows) == expected_count

    def test_unselective_filter_avoids_label_scan(self, context):
        for statement in (README_STATEMENT, FILTERED_STATEMENT.replace("> 3", "< 3")):
            result = context.graph.driver.execute_query(f"PROFILE {statement}", code="A0")
            assert count_db_hits(result.summary.profile) < NODE_COUNT / 5

    def test_search_missing_source_node_falls_back_to_exact(self, context):
        """Querying the index with the negated vector simulates a local optimum."""
        graph = context.graph
        expected_codes = [code for code, _ in graph.run(README_STATEMENT, code="A0")]
        negated_query = "candidates, [x IN a[p] | -x])"
        for statement in (README_STATEMENT, FILTERED_STATEMENT.replace("> 3", "> 0")):
            rows = graph.run(statement.replace("candidates, a[p])", negated_query), code="A0")
            assert [code for code, _ in rows] == expected_codes
        run_statement = Database.run

        def run_negated_query(database, statement, /, **parameters):
            statement = statement.replace(", vector)\n  YIELD", ", [x IN vector | -x])\n  YIELD")
            statements.append(statement)
            return run_statement(database, statement, **parameters)

        statements = []
        with patch.object(Database, "run", run_negated_query):
            assert [hit.key for hit in context.client.similar("airports", "A0")] == expected_codes
        assert any("| -x]" in statement for statement in statements)

    def test_worst_recall_stays_high_after_rewrites(self, context):
        codes = [f"A{index}" for index in range(NODE_COUNT)]
        assert measure_readme_recall(context.graph, "airports_v1", codes).worst >= 0.8
        for divisor in (2, 3):
            context.graph.run_without_trigger(
                "MATCH (n:Airport) WHERE toInteger(substring(n.code, 1)) % $divisor = 0 "
                "SET n.x = n.x[1..] + n.x[0]",
                divisor=divisor,
            )
            assert context.client.backfill("airports").written == NODE_COUNT // divisor
        assert measure_readme_recall(context.graph, "airports_v1", codes[::5]).worst >= 0.8


@pytest.mark.slow
def test_air_routes_recall_is_high_for_every_node(graph, client, data):
    air_routes.load(graph.driver, "neo4j", data / "air_routes")
    client.create("airports", "Airport", trigger=False)
    client.train("airports")
    client.backfill("airports")
    codes = graph.fetch_value("MATCH (a:Airport) RETURN collect(a.code)")
    recall = measure_readme_recall(graph, "airports_v1", codes)
    assert recall.worst >= 0.8 and recall.mean >= 0.999


def test_search_concurrent_with_retire_uses_new_version(graph, client, monkeypatch):
    """A statement reads the name of version 1, which is then switched and partly removed."""
    graph.run_without_trigger(
        "UNWIND range(0, 29) AS i CREATE (:T {k: i, x: sin(i), y: cos(3 * i), g: i % 6})"
    )
    client.create("t", "T", keys="k", trigger=False)
    for version in (1, 2):
        client.train("t", method="untrained", dim=4 * version, seed=version)
        client.backfill("t", version)
    client.activate("t", 2)
    expected_hits = client.similar("t", 0, where={"g": 1})
    assert len(expected_hits) == 5
    run_statement = Database.run

    def run_during_retire(database, statement, /, **parameters):
        if marker not in statement:
            return run_statement(database, statement, **parameters)
        monkeypatch.undo()
        if erased_keys:
            graph.run_without_trigger(
                "MATCH (n:T) WHERE n.k IN $keys REMOVE n.t_v1", keys=erased_keys
            )
        else:
            indexes.drop_index(database, "t_v1_T", ignore_progress)
        try:
            return run_statement(database, statement, **parameters)
        finally:
            client.activate("t", 2)

    # Two matches lose their vectors before the exact comparison, then the source node does, and
    # then the index is gone before the index query.
    for erased_keys in ([1, 7], [0], []):
        marker = "vector.similarity.cosine" if erased_keys else "queryNodes"
        client.activate("t", 1)
        monkeypatch.setattr(Database, "run", run_during_retire)
        assert client.similar("t", 0, where={"g": 1}) == expected_hits
    graph.run("DROP INDEX t_v2_T")
    with pytest.raises(NotReadyError, match="index of t is gone"):
        client.similar("t", 0)
