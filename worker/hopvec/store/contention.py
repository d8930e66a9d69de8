"""Estimate from the application's open transactions how many nodes a write may lock.

A deadlock needs two nodes of one application transaction in one batch of hopvec's, and Neo4j then
aborts the side with fewer locks. A write to one node never waits while it holds another, so it is
always safe. For a batch that is drawn at random from `window_size` nodes, the risk is modelled as

    pressure * write_fraction * (batch_size / window_size) ** 2

`pressure` stands for the pairs of locks in the open transactions: how many of those may take
another lock, times the square of their median lock count. `write_fraction` is the fraction of the
application's writes that fall into the window. The model assumes that a transaction which touches
the window lies wholly inside it, because both transactions and refreshes follow relationships.
"""

import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec


@dataclass(frozen=True)
class ContentionPolicy:
    """The parameters of the risk model, which were tuned by measurement."""

    # Lock counts include labels and relationships, so a batch's true risk is far lower.
    max_risk: float = 1e-3
    # A transaction between statements has this fraction of its pairs left, since most only commit,
    idle_weight: float = 0.05
    min_idle_pressure: float = 25  # but a few locks may also be the first of several nodes
    # Transactions that resume and take more locks are far more exposed. Samples are not atomic, so
    # a small fraction of any application's seem to. The weight is reached at three times that.
    multi_statement_weight: float = 30
    resumed_noise_fraction: float = 0.005
    # The latest sample may exceed the mean pressure by this factor without shrinking the batch.
    burst_factor: float = 4
    # A transaction that goes on locking beyond this many counts as a bulk statement. One sample is
    # not enough: the relationship that makes a node dense briefly locks all its others.
    bulk_lock_count: int = 200
    bulk_cooldown_seconds: float = 2  # of one-node writes, after a bulk statement was last seen
    batch_size_after_bulk: int = 20  # for the rest of `max_history_seconds`
    # A sample counts for `history_seconds`. The last `min_history_size` count for longer, so that a
    # worker that seldom writes also has a history.
    history_seconds: float = 5
    max_history_seconds: float = 60
    min_history_size: int = 32
    dormant_seconds: float = 0.2  # without a new lock, after which a transaction is dormant
    # The application is quiescent at an instant when none of its transactions may take a lock.
    # A write first makes this many attempts to start at such an instant,
    max_quiescent_attempts: int = 8
    min_quiescent_fraction: float = 0.1  # unless a smaller fraction of the samples was quiescent
    quiescent_risk_factor: float = 10  # by which a quiescent start divides the risk
    min_busy_writer_count: float = 1.5
    min_paced_writer_count: float = 0.25
    pause_factor: float = 0.75
    # How long a write waits for a lock before the node is skipped. Beside busy writers short waits
    # are common, and checking for them so often would add to the load.
    lock_timeout_seconds: float = 0.05
    busy_lock_timeout_seconds: float = 0.25


class Activity(msgspec.Struct, rename="camel"):
    """One open transaction of the application. See transactions/list_activity.cypher."""

    id: str
    lock_count: int
    is_idle: bool = False  # between two statements
    is_closing: bool = False
    is_bulk: bool = False
    is_reader: bool = False  # it runs a statement that cannot write, and has not written before

    @property
    def may_lock(self) -> bool:
        """Whether the transaction may take another lock."""
        return self.is_bulk or not (self.is_closing or self.is_reader)

    @property
    def holds_node_lock(self) -> bool:
        """Whether it has locked a node. A write locks the node and its label; a read, the label."""
        return self.lock_count >= 2 and not self.is_reader


@dataclass(frozen=True)
class _Sample:
    time: float
    holders: list[Activity]  # the transactions that hold a node and may lock another
    writer_count: int
    is_quiescent: bool


@dataclass(frozen=True)
class Contention:
    """The limits that follow from the recent samples."""

    policy: ContentionPolicy
    pressure: float
    writer_count: float  # the mean number of open transactions that hold a node
    quiescent_fraction: float
    max_lock_count: int  # the maximum in one transaction that `pressure` accounts for
    max_batch_size: float
    dormant_lock_counts: dict[str, int]  # by transaction id

    @property
    def is_quiet(self) -> bool:
        """Whether the application currently imposes no limit on the batch size."""
        return not self.pressure and self.max_batch_size == math.inf

    @property
    def is_busy(self) -> bool:
        """Whether the application usually has several writing transactions open."""
        return self.writer_count >= self.policy.min_busy_writer_count

    @property
    def pause_factor(self) -> float:
        """How long to pause after a write, as a multiple of its duration.

        A commit that creates a job waits for every vector-index update before it, and small writes
        to that index are slow. So they are paced beside a single writer or bulk statement too.
        """
        policy = self.policy
        is_active = self.writer_count >= policy.min_paced_writer_count or self.max_batch_size == 1
        return policy.pause_factor if is_active else 0

    @property
    def lock_timeout_seconds(self) -> float:
        """How long a write waits for a lock before it skips the node."""
        policy = self.policy
        return policy.busy_lock_timeout_seconds if self.is_busy else policy.lock_timeout_seconds

    def get_batch_size(self, window_size: int, write_fraction: float) -> int:
        """Return the largest batch of a window whose risk is within `policy.max_risk`."""
        exposure = self.pressure * write_fraction
        fraction = math.sqrt(self.policy.max_risk / exposure) if exposure else 1
        return max(int(min(window_size * min(fraction, 1), self.max_batch_size)), 1)

    def plan_attempt(self, declined_count: int) -> Contention:
        """Return the limits for a batch that admission control declined `declined_count` times.

        The first attempts are admitted only while the application is quiescent, and so may be
        larger. If `is_quiet`, batches are large and costly to resend, so at most one attempt
        requires quiescence.
        """
        policy = self.policy
        if self.is_quiet:
            attempt_count = round(self.quiescent_fraction)
        else:
            is_often_quiescent = self.quiescent_fraction >= policy.min_quiescent_fraction
            attempt_count = policy.max_quiescent_attempts if is_often_quiescent else 0
        if declined_count >= attempt_count:
            return self
        return replace(
            self, pressure=self.pressure / policy.quiescent_risk_factor, max_lock_count=-1
        )


class ContentionMonitor:
    """Keeps the recent samples of the application's open transactions. Thread-safe."""

    def __init__(
        self, policy: ContentionPolicy | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._policy = policy or ContentionPolicy()
        self._clock = clock
        self._lock = threading.Lock()
        self._samples: deque[_Sample] = deque()
        # By id: each transaction as it was last seen, and since when its lock count is the same.
        self._previous: dict[str, tuple[Activity, float]] = {}
        self._dormant_lock_counts: dict[str, int] = {}
        # Decaying counts of all observations of holders, and of those with a further statement.
        self._observation_count = self._resumed_count = 0.0
        self._sample_time = self._bulk_time = -math.inf

    @property
    def sample_age_seconds(self) -> float:
        """The time since the last sample, which is infinite before the first."""
        return self._clock() - self._sample_time

    def record_sample(self, transactions: Sequence[Activity]) -> None:
        """Add a sample: all of the application's `transactions` that are open now."""
        policy = self._policy
        with self._lock:
            now = self._clock()
            decay = math.exp((self._sample_time - now) / policy.max_history_seconds)
            previous_states = {key: state for key, (state, _) in self._previous.items()}
            self._sample_time = now
            self._update_dormant_transactions(transactions, now)
            dormant = self._dormant_lock_counts
            active = [
                transaction
                for transaction in transactions
                if transaction.is_bulk or transaction.id not in dormant
            ]
            lockers = [transaction for transaction in active if transaction.may_lock]
            holders = [
                locker for locker in lockers if locker.holds_node_lock and not locker.is_bulk
            ]
            grown_states = [
                previous_states[holder.id]
                for holder in holders
                if holder.lock_count > previous_states.get(holder.id, holder).lock_count
            ]
            if any(locker.is_bulk for locker in lockers) or any(
                state.lock_count >= policy.bulk_lock_count for state in grown_states
            ):
                self._bulk_time = now
            resumed_count = sum(state.is_idle and state.holds_node_lock for state in grown_states)
            self._resumed_count = decay * self._resumed_count + resumed_count
            self._observation_count = decay * self._observation_count + len(holders)
            writer_count = sum(transaction.holds_node_lock for transaction in active)
            self._samples.append(_Sample(now, holders, writer_count, is_quiescent=not lockers))

    def get_contention(self) -> Contention:
        """Discard the expired samples, and return the limits that follow from the others."""
        with self._lock:
            now, samples = self._clock(), self._samples
            self._discard_expired_samples(now)
            sample_count = max(len(samples), 1)
            holders = [holder for sample in samples for holder in sample.holders]
            latest_holders = samples[-1].holders if samples else []
            latest_lock_counts = [holder.lock_count for holder in latest_holders]
            median_count = statistics.median_high([holder.lock_count for holder in holders] or [0])
            total_pressure = sum(self._get_pressure(holder, median_count) for holder in holders)
            latest_pressure = sum(
                self._get_pressure(holder, holder.lock_count) for holder in latest_holders
            )
            mean_pressure = total_pressure / sample_count
            pressure = max(mean_pressure, latest_pressure / self._policy.burst_factor)
            non_quiescent_count = sum(not sample.is_quiescent for sample in samples)
            return Contention(
                self._policy,
                pressure=pressure * self._get_multi_statement_weight(),
                writer_count=sum(sample.writer_count for sample in samples) / sample_count,
                quiescent_fraction=1 - non_quiescent_count / sample_count,
                max_lock_count=max(1, 2 * median_count, *latest_lock_counts),
                max_batch_size=self._get_max_batch_size(now),
                dormant_lock_counts=self._dormant_lock_counts,
            )

    def _discard_expired_samples(self, now: float) -> None:
        policy, samples = self._policy, self._samples
        while samples and now - samples[0].time > (
            policy.history_seconds
            if len(samples) > policy.min_history_size
            else policy.max_history_seconds
        ):
            samples.popleft()

    def _update_dormant_transactions(self, transactions: Sequence[Activity], now: float) -> None:
        previous, self._previous, self._dormant_lock_counts = self._previous, {}, {}
        for transaction in transactions:
            previous_state, unchanged_since = previous.get(transaction.id, (transaction, now))
            if previous_state.lock_count != transaction.lock_count:
                unchanged_since = now
            elif (
                now - unchanged_since >= self._policy.dormant_seconds and not transaction.is_reader
            ):
                self._dormant_lock_counts[transaction.id] = transaction.lock_count
            self._previous[transaction.id] = transaction, unchanged_since

    def _get_pressure(self, holder: Activity, lock_count: int) -> float:
        if holder.is_idle:
            return max(self._policy.idle_weight * lock_count**2, self._policy.min_idle_pressure)
        return lock_count**2

    def _get_multi_statement_weight(self) -> float:
        noise_count = self._policy.resumed_noise_fraction * self._observation_count + 1
        evidence = min(max(self._resumed_count / noise_count - 1, 0) / 2, 1)
        return 1 + (self._policy.multi_statement_weight - 1) * evidence**2

    def _get_max_batch_size(self, now: float) -> float:
        policy, seconds_since_bulk = self._policy, now - self._bulk_time
        if seconds_since_bulk < policy.bulk_cooldown_seconds:
            return 1
        is_recent = seconds_since_bulk < policy.max_history_seconds
        return policy.batch_size_after_bulk if is_recent else math.inf
