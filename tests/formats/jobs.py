"""The queue of a format fixture: a job of each kind and state.

Each job case has its own connected component of three `Part` nodes, with the keys `CASE 0` to
`CASE 2`, and one change in it. So a lost job leaves stale vectors that no other job repairs.
"""

import json
from random import Random

import numpy as np

from hopvec.sampling.bottom_k import hash_members
from tests.formats.models import add_version

TRAIN_REQUEST_ID = "0123456789abcdef0123456789abcdef"
TRAIN_OPTIONS = {
    "method": "untrained",
    "dim": 6,
    "fanouts": [2, 2],
    "seed": 5,
    "target": None,
    "steps": 3,
    "rate": 0.01,
    "start": None,
}
FAILURE_REASON = "MemoryError: recorded for the fixture"

_MATCH_CASE = "MATCH (a:Part {k: $case + ' 0'})-[r]-(b:Part {k: $case + ' 1'}) "
SET_PROPERTY = _MATCH_CASE + "SET a.x = -a.x"
_DELETE_RELATIONSHIP = _MATCH_CASE + "DELETE r"
# The trigger gives a job the state `new` if a node was created, and `waiting` otherwise.
_TRIGGERED_CHANGES = {
    "new node": _MATCH_CASE + "CREATE (a)-[:JOINS]->(:Part {k: $case + ' 3', x: -2})",
    "deleted relationship": _DELETE_RELATIONSHIP,
    "removed key": _MATCH_CASE + "REMOVE a.k",
    "deleted node": _MATCH_CASE + "DETACH DELETE a",
}
FAILED_CASES = ["failed change", "failed embed"]
OPEN_CASES = [
    *("running change", "running embed", "retried change", "waiting change", "waiting embed"),
    *("waiting manual", "new manual", "sweep", *_TRIGGERED_CHANGES),
]
UNCHANGED_CASE = "unchanged"


class JobWriter:
    """Writes jobs in Cypher, as workers and commands would leave them."""

    def __init__(self, graph, client):
        self.graph, self.client = graph, client

    def add_embed_job(self, node_ids):
        self._add_job("jobs", kind="embed", version=1, embed=node_ids)

    def add_recompute_job(self, name):
        self._add_job(name, kind="rescan")

    def add_train_job(self, name):
        options = json.dumps(TRAIN_OPTIONS)
        self._add_job(name, kind="train", ticket=TRAIN_REQUEST_ID, options=options)

    def add_snapshot_job(self, case):
        """Delete a relationship, and queue the snapshot refresh that follows from that."""
        node_ids = _list_node_ids(self.graph, case)[:2]
        self.graph.run_without_trigger(_DELETE_RELATIONSHIP, case=case)
        labels = self.client.definition("jobs").labels
        hashes = hash_members(labels, np.zeros(2, np.int64), [f"{case} 1", f"{case} 0"])
        others = hashes.view(np.int64).tolist()
        self._add_job("jobs", kind="sweep", changed=[], ends=node_ids, others=others)

    def validate_new_jobs(self):
        """Move the jobs made by hand, which have no state, to `waiting` or `failed`."""
        self.graph.run_without_trigger(
            "MATCH (j:HopvecJob) WHERE j.state IS NULL AND j.nodes = 'malformed' "
            "SET j.state = 'failed', j.kind = 'change', j.at = timestamp(), "
            "j.reason = '`nodes` must be a list of element ids'"
        )
        self.graph.run_without_trigger(
            "MATCH (j:HopvecJob) WHERE j.state IS NULL "
            "UNWIND j.nodes AS element_id MATCH (n) WHERE elementId(n) = element_id "
            "WITH j, collect(id(n)) AS node_ids "
            "SET j.state = 'waiting', j.kind = 'change', j.at = timestamp(), j.changed = node_ids"
        )

    def claim_job(self, kind, outcome):
        """Claim the one unclaimed job of `kind`, and leave it `running`, `failed` or `waiting`."""
        is_running = outcome == "running"
        update = {"token": "lease", "worker": "dead"} if is_running else {"reason": FAILURE_REASON}
        self.graph.run_without_trigger(
            "MATCH (j:HopvecJob {kind: $kind, state: 'waiting'}) WHERE j.attempts IS NULL "
            "SET j += $update, j.attempts = 1, j.died = false, j.until = timestamp() + 12000",
            kind=kind,
            update={"state": outcome, **update},
        )

    def register_worker(self):
        self.graph.run_without_trigger(
            "CREATE (:HopvecWorker {id: 'dead', host: 'dead', device: 'cpu', until: timestamp()})"
        )

    def _add_job(self, name, **properties):
        self.graph.run_without_trigger(
            "CREATE (j:HopvecJob {embedding: $name, state: 'waiting', at: timestamp()}) "
            "SET j += $properties",
            name=name,
            properties=properties,
        )


def create_job_embeddings(graph, client):
    """Create `jobs`, with a trigger, and `rescanned`, on the same nodes with no trigger."""
    random = Random(4)
    rows = [
        [{"k": f"{case} {index}", "x": random.uniform(1, 2) * (-1) ** index} for index in range(3)]
        for case in [*FAILED_CASES, *OPEN_CASES, UNCHANGED_CASE]
    ]
    graph.run(
        "UNWIND $rows AS row CREATE (a:Part)-[:JOINS]->(b:Part)-[:JOINS]->(c:Part) "
        "SET a = row[0], b = row[1], c = row[2]",
        rows=rows,
    )
    for name in ("jobs", "rescanned"):
        client.create(name, ["Part"], keys=["k"], features=["x"], trigger=name == "jobs")
        add_version(client, name, method="untrained", dim=8)


def queue_jobs(graph, writer):
    """Make the change of each case, and leave its job in the state that the case names."""
    for case in [*FAILED_CASES, "running change", "running embed", "retried change"]:
        state, kind = case.split()
        _queue_job(graph, writer, case, kind)
        writer.claim_job(kind, "waiting" if state == "retried" else state)
    writer.register_worker()
    for kind in ("change", "embed", "manual"):
        _queue_job(graph, writer, f"waiting {kind}", kind)
    graph.run("CREATE (:HopvecJob {embedding: 'jobs', nodes: 'malformed'})")
    writer.validate_new_jobs()
    writer.add_snapshot_job("sweep")
    writer.add_recompute_job("rescanned")
    writer.add_train_job("rescanned")
    _queue_job(graph, writer, "new manual", "manual")
    for case, statement in _TRIGGERED_CHANGES.items():
        graph.run(statement, case=case)


def _queue_job(graph, writer, case, kind):
    if kind == "change":
        graph.run(SET_PROPERTY, case=case)
        return
    graph.run_without_trigger(SET_PROPERTY, case=case)
    if kind == "embed":
        writer.add_embed_job(_list_node_ids(graph, case))
    else:
        statement = "CREATE (:HopvecJob {embedding: 'jobs', nodes: [elementId(a)]})"
        graph.run(_MATCH_CASE + statement, case=case)


def _list_node_ids(graph, case):
    return graph.fetch_value(
        "MATCH (n:Part) WHERE n.k STARTS WITH $case WITH n ORDER BY n.k RETURN collect(id(n))",
        case=case,
    )
