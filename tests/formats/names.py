"""Collect the names that hopvec stores and prints, by using it through its public interface."""

import socket
import tomllib
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from tests.support.polling import wait_until

# These have samples once a worker has finished a job and has updated its gauges.
_REQUIRED_SAMPLES = {
    *("hopvec_jobs", "hopvec_vectors_written"),
    *("hopvec_lag_seconds", "hopvec_jobs_open", "hopvec_jobs_set_aside"),
}
_LOAD_GRAPH = """
UNWIND range(0, 59) AS i
CREATE (n:Node {k: 'k' + i, x: sin(i), team: 'team ' + i % 2, pair: [sin(2 * i), cos(i)],
  day: toString(13 + i % 15) + '/02/2001'})
WITH collect(n) AS nodes
UNWIND range(0, 59) AS i UNWIND [2, 4] AS step
WITH nodes[i] AS a, nodes[(i + step) % 60] AS b, step
CREATE (a)-[:LINKS {w: step}]->(b)
"""


def collect_names(graph, client, cli, workers, directory):
    """Take an embedding through its life in an empty database, and return the names by subject."""
    names = {}

    def run_json(command, code=0):
        output = cli.run_json(command, code=code)
        names.setdefault(f"{command.split()[0]} --json", set()).update(list_key_paths(output))
        return output

    graph.run(_LOAD_GRAPH)
    run_json("create w --label Node --key k --directed LINKS --weight LINKS.w")
    run_json("show w")
    names["TOML keys"] = list_key_paths(tomllib.loads(cli("show w").stdout))
    run_json("train w --dim 8 --samples 3,2 --steps 2 --device cpu")
    graph.run("MATCH (n:Node {k: 'k59'}) SET n.pair = [1.0, 2.0, 3.0]")  # an encoding error
    run_json("backfill w --device cpu")
    graph.run("MATCH (:Node {k: 'k0'})-[r]->(:Node {k: 'k2'}) DELETE r")
    graph.run("MATCH (n:Node {k: 'k1'}) SET n.k = 'renamed'")
    graph.run("CREATE (:Node {k: 'created'})")
    graph.run("CREATE (:HopvecJob {embedding: 'w', nodes: 'malformed'})")
    _add_stored_names(graph, names)

    port = _find_free_port()
    worker = workers.start("--metrics-port", str(port))
    names["metrics"] = wait_until(lambda: _scrape_metric_names(port))
    wait_until(lambda: [job.get("state") for job in graph.list_jobs()] == ["failed"])
    client.progress = lambda *_: _add_job_names(graph, names, "train", "running")
    client.train("w", method="sage-mean", dim=8, steps=2, target="team", distributed=True)
    client.progress = lambda *_: None
    _add_stored_names(graph, names)
    run_json("status w", code=1)
    names["doctor checks"] = {check.name for check in client.doctor()}
    run_json("doctor --device cpu", code=1)
    worker.kill()

    for command in ("versions w", "similar w k0", "verify w --device cpu", "drop w --dry-run"):
        run_json(command)
    run_json("evaluate w@2 --target team --against 1 --device cpu")
    run_json(f"export w --out {directory / 'w.npz'}")
    run_json(f"map w --out {directory / 'w.html'}")
    names["to_pyg attributes"] = set(client.to_pyg("w").keys())
    return {subject: sorted(subject_names) for subject, subject_names in sorted(names.items())}


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in a JSON value. Lists add nothing to a path."""
    if isinstance(value, list):
        return set().union(*(list_key_paths(element, prefix) for element in value))
    if not isinstance(value, dict):
        return set()
    nested = (list_key_paths(child, f"{prefix}{key}.") for key, child in value.items())
    return {prefix + key for key in value}.union(*nested)


def _add_stored_names(graph, names):
    for label, keys in graph.run("MATCH (n) WHERE NOT n:HopvecJob RETURN labels(n)[0], keys(n)"):
        names.setdefault(f"{label} properties", set()).update(keys)
    for state in ("new", "waiting", "failed"):
        _add_job_names(graph, names, "change", state)
    for name, parameters in graph.run(
        "CALL apoc.trigger.list() YIELD name, params RETURN name, params"
    ):
        names[f"trigger {name} parameters"] = set(parameters)
    indexes = graph.run("SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name")
    names["indexes"] = {name for (name,) in indexes}


def _add_job_names(graph, names, kind, state):
    for job in graph.list_jobs():
        if (job.get("kind"), job.get("state")) == (kind, state):
            # A heartbeat writes `progress`, so a short job may never have it.
            properties = job.keys() - {"progress"}
            names.setdefault(f"HopvecJob properties ({kind}, {state})", set()).update(properties)


def _find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _scrape_metric_names(port):
    """Return each metric and each `metric.label`, or None until the worker has set them all."""
    with suppress(OSError):
        opener = build_opener(ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=10) as response:
            families = list(text_string_to_metric_families(response.read().decode()))
        families = [
            family
            for family in families
            if family.name.startswith("hopvec_") and not family.name.endswith("_created")
        ]
        labels = {
            f"{family.name}.{label}"
            for family in families
            for sample in family.samples
            for label in sample.labels
            if family.name != "hopvec_failures"
        }
        if {label.partition(".")[0] for label in labels} >= _REQUIRED_SAMPLES:
            return {f"{family.name} ({family.type})" for family in families} | labels
    return None
