"""From an existing graph to fresh similar nodes, through the CLI and plain Cypher."""

import os
import shlex
import subprocess
import sys

import pytest

from examples import air_routes
from hopvec_cli import demo_dataset
from tests.support.cli_runner import HOPVEC_COMMAND
from tests.support.module_fixtures import open_module_context
from tests.support.polling import wait_until
from tests.support.worker_processes import WorkerProcesses


def test_new_airport_is_similar_to_airports_of_its_region(graph, cli, workers, data):
    air_routes.load(graph.driver, "neo4j", data / "air_routes")
    create_output = cli("create airports --label Airport").stdout
    assert "kept     region" in create_output
    assert "dropped  icao" in create_output
    cli("train airports")
    search_statement = cli("backfill airports").stdout.split("\n\n")[1]
    workers.start()
    graph.run(
        "CREATE (n:Airport {code: 'NEW', country: 'US', region: 'US-TX', lat: 31.1, lon: -97.7}) "
        "WITH n MATCH (hub:Airport) WHERE hub.code IN ['DFW', 'IAH', 'AUS'] "
        "CREATE (n)-[:ROUTE]->(hub), (hub)-[:ROUTE]->(n)"
    )
    hit_codes = [code for code, _ in wait_until(lambda: graph.run(search_statement, code="NEW"))]
    texas_codes = graph.fetch_value("MATCH (n:Airport {region: 'US-TX'}) RETURN collect(n.code)")
    assert len(hit_codes) == 10
    assert len(set(hit_codes) & set(texas_codes)) >= 5


class TestShop:
    """Tests that share the demo's graph, with a trained and backfilled embedding."""

    @pytest.fixture(scope="class")
    @staticmethod
    def shop(servers):
        with open_module_context(servers) as context:
            demo_dataset.load_shop(context.graph.driver, "neo4j")
            context.cli("create shop --label Product --context Customer --identity Product")
            context.cli("train shop")
            context.cli("backfill shop")
            yield context

    @pytest.mark.core
    def test_new_product_is_similar_to_department_of_its_buyers(self, shop, tmp_path):
        graph, cli = shop.graph, shop.cli
        search_command = f"similar shop '{demo_dataset.NEW_PRODUCT}' -k 5"
        graph.run(demo_dataset.ADD_PRODUCT)
        assert "not embedded yet" in cli.run_failing(search_command, 4)
        assert "no such node" in cli.run_failing("similar shop Unicorn", 3)
        with WorkerProcesses(graph.settings, tmp_path) as workers:
            workers.run_once()
        hits = cli.run_json(search_command)
        camping_products = graph.fetch_value(
            "MATCH (p:Product {department: 'Camping'}) RETURN collect(p.name)"
        )
        assert [hit["label"] for hit in hits] == ["Product"] * 5
        assert all(hit["key"] in camping_products for hit in hits)
        assert sorted(hits, key=lambda hit: -hit["score"]) == hits
        (status,) = cli.run_json("status")
        assert (status["queued"], status["trigger"], status["faults"]) == (0, "running", [])
        assert status["versions"][0]["embedded"] == status["versions"][0]["nodes"] == 481
        assert graph.fetch_value("MATCH (c:Customer) RETURN count(c.shop_v1)") == 0
        cli("verify shop")

    @pytest.mark.parametrize(
        ("command", "expected_text"),
        [
            ("--help", "import-model"),
            ("status", "nodes embedded"),
            ("similar shop 'Copper Skillet' --where department=Cooking", "Product  "),
            ("show shop", 'name = "Customer"'),
            ("versions shop", "active"),
        ],
    )
    def test_read_only_command_succeeds_without_importing_torch(self, shop, command, expected_text):
        result = subprocess.run(
            [sys.executable, "-X", "importtime", *HOPVEC_COMMAND[1:], *shlex.split(command)],
            env=os.environ | shop.graph.settings.to_environment(),
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert expected_text in result.stdout
        imported_packages = {
            line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()
        }
        assert "click" in imported_packages
        # The driver is imported lazily, so this shows that lazy imports are reported too.
        assert ("neo4j" in imported_packages) == (command != "--help")
        assert not imported_packages & {"torch", "scipy", "sklearn", "celery"}
