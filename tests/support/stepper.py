"""Run real job handlers one statement at a time, so that a test decides how they interleave."""

import threading
from functools import partial
from queue import SimpleQueue

from hopvec.refresh.handlers import JobHandlers
from hopvec.refresh.model_cache import ModelCache
from hopvec.refresh.policy import RefreshPolicy
from hopvec.refresh.refresher import Refresher
from hopvec.runtime.training_handler import handle_train_job
from hopvec.store import job_queue
from hopvec.store.database import Database
from hopvec.utils.progress import ignore_progress
from hopvec_cypher.enums import QueueName

DEFAULT_POLICY = RefreshPolicy()
# Under this policy, any change is refreshed from a snapshot.
SNAPSHOT_POLICY = RefreshPolicy(snapshot_fraction=0, min_snapshot_node_count=0)

# Statements that only inspect the server, some of them on threads of their own.
_UNSTEPPED_FRAGMENTS = ("TRANSACTIONS", "db.info()", "apoc.")
_LOCK_FRAGMENT = "_hopvec_lock = "
_STEP_TIMEOUT_SECONDS = 60


class _TaskKilled(BaseException):
    pass


class SteppedTask(Database):
    """Calls `run_task` with itself as the database, and pauses before each statement.

    Attributes:
        next_statement: The statement before which it is paused, or None once it has ended.
    """

    def __init__(self, graph, run_task):
        super().__init__(graph.settings, graph.driver)
        self._arrivals, self._permits = SimpleQueue(), SimpleQueue()
        self._statement_lock = threading.Lock()
        threading.Thread(target=self._run_task, args=(run_task,), daemon=True).start()
        self.next_statement = self._wait_for_statement()

    def run_with_options(self, statement, parameters, **options):
        is_inspection = any(fragment in statement for fragment in _UNSTEPPED_FRAGMENTS)
        if is_inspection and _LOCK_FRAGMENT not in statement:
            return super().run_with_options(statement, parameters, **options)
        with self._statement_lock:
            self._arrivals.put(statement)
            if not self._permits.get():
                raise _TaskKilled
            return super().run_with_options(statement, parameters, **options)

    def step(self, count=1, *, is_alive=True):
        """Run `count` statements, or all if it is negative."""
        while self.next_statement and count:
            self._permits.put(is_alive)
            self.next_statement, count = self._wait_for_statement(), count - 1

    def run_until(self, fragment):
        while fragment not in self.next_statement:
            self.step()

    def run_until_write(self):
        self.run_until("_hopvec_lock")

    def finish(self):
        self.step(-1)

    def kill(self):
        self.step(-1, is_alive=False)

    def _run_task(self, run_task):
        try:
            run_task(self)
        except _TaskKilled:
            pass
        except BaseException as error:
            self._arrivals.put(error)
            return
        self._arrivals.put(None)

    def _wait_for_statement(self):
        arrival = self._arrivals.get(timeout=_STEP_TIMEOUT_SECONDS)
        if isinstance(arrival, BaseException):
            raise arrival
        return arrival


def create_refresher(db):
    return Refresher(db, ModelCache(db, "cpu"))


def claim_jobs(client, name, queue=QueueName.REFRESH):
    """Validate the new jobs of the embedding `name`, and return the next claim, if any."""
    embedding = client.get_embedding(name)
    job_queue.validate_new_jobs(client.db, embedding, 0)
    return job_queue.claim_jobs(client.db, embedding, queue, "test")


def run_claim(db, claim, policy=DEFAULT_POLICY):
    """Run the handler of `claim`, and return how many vectors changed."""
    models = ModelCache(db, "cpu")
    train_handler = partial(handle_train_job, db, models)
    handlers = JobHandlers(db, models, Refresher(db, models), train_handler, policy)
    return handlers.run_claim(claim, ignore_progress)


def start_refresh(graph, client, name, policy=DEFAULT_POLICY):
    """Return a task for the jobs that are due, or None if there is none."""
    claim = claim_jobs(client, name)
    return claim and SteppedTask(graph, lambda db: run_claim(db, claim, policy))


def start_new_node_refresh(graph, client, name):
    """Return a task that does what `NewNodeProcessor` does."""
    batch = job_queue.validate_new_jobs(client.db, client.get_embedding(name), 10)
    return SteppedTask(
        graph, lambda db: create_refresher(db).refresh_nodes(batch.context, 1, batch.node_ids)
    )


def start_backfill(graph, client, name):
    context = job_queue.next_fencing_token(client.db, client.get_embedding(name))
    return SteppedTask(graph, lambda db: create_refresher(db).recompute_version(context, 1))


def expire_leases(graph):
    graph.run_without_trigger(
        "MATCH (j:HopvecJob {state: 'running'}) SET j.until = 0, j.attempts = 1"
    )
