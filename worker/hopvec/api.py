"""The Python interface, which the CLI also uses.

Only the methods that need torch import it. They look up the embedding before they resolve a lazy
import, so that an unknown name fails without the cost of that import.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import msgspec
import neo4j

from hopvec.definition import Definition
from hopvec.errors import HopvecError, InputError
from hopvec.operations.status import Status, get_status, get_version_state
from hopvec.operations.versions import (
    Footprint,
    activate_version,
    drop_embedding,
    get_footprint,
    retire_version,
)
from hopvec.operations.wait import wait_until_fresh
from hopvec.settings import Settings
from hopvec.store import catalog, job_queue, search
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.overlay import Neighbour, UnsavedNode
from hopvec.train_options import TrainOptions
from hopvec.utils.progress import Progress, ignore_progress
lazy from hopvec.definition_toml import read_toml
lazy from hopvec.graph.arrays import Float32Array
lazy from hopvec.nn.pyg_compat import Data
lazy from hopvec.operations.backfill import BackfillResult, backfill_version
lazy from hopvec.operations.create import CreateResult, create_embedding
lazy from hopvec.operations.create_options import CreateOptions
lazy from hopvec.operations.distributed_training import train_on_worker
lazy from hopvec.operations.doctor import Check, run_checks
lazy from hopvec.operations.embed import embed_unsaved_node
lazy from hopvec.operations.evaluate import Evaluation, evaluate_version
lazy from hopvec.operations.export import ExportResult, export_vectors
lazy from hopvec.operations.infer_relationships import add_default_types
lazy from hopvec.operations.map import MapResult, draw_map
lazy from hopvec.operations.model_io import ImportResult, export_model, import_model
lazy from hopvec.operations.retrain import RetrainResult, retrain_embedding
lazy from hopvec.operations.to_pyg import to_pyg
lazy from hopvec.operations.train import train_version
lazy from hopvec.operations.verify import VerifyResult, verify_vectors
lazy from hopvec.refresh.model_cache import ModelCache
lazy from hopvec.refresh.refresher import Refresher
lazy from hopvec.store import leftovers

__all__ = ["Client", "Neighbour", "VersionInfo"]


@dataclass(frozen=True)
class VersionInfo:
    """A model version of an embedding.

    Attributes:
        version: The version number, from 1.
        state: `trained` (no vectors), `backfilling`, `live` (refreshed) or `active` (searched).
        dim: The dimension of the vectors.
        trained_at: The Unix time at which the model was stored, in milliseconds.
        report: The training report, including the method, the verdict and the test scores.
    """

    version: int
    state: str
    dim: int
    trained_at: int
    report: dict[str, Any]


class Client:
    """A thread-safe client for the embeddings of one Neo4j database.

    Close it, or use it as a context manager. In addition to the errors that each method lists,
    every method except `doctor` raises `ServerError` if Neo4j rejects a request, or its subclass
    `UnavailableError` if a retry may succeed. A method that reads the embedding `name` or a
    `version` of it raises `NotFoundError` if that does not exist, and `NotReadyError` if it needs
    a model and none has been trained.

    Args:
        driver: A driver to use instead of the URI and credentials of `settings`. It is not closed.
        database: Overrides the database of `settings`.
        settings: The connection settings. By default they come from the environment and `.env`.
        device: The torch device: `auto`, `cpu`, `cuda` or `cuda:N`.
        progress: Called during long operations with the phase, the completed work and the total.

    Raises:
        InputError: If the settings are invalid.
    """

    def __init__(
        self,
        driver: neo4j.Driver | None = None,
        *,
        database: str | None = None,
        settings: Settings | None = None,
        device: str = "auto",
        progress: Progress = ignore_progress,
    ) -> None:
        settings = settings or Settings.load(database=database)
        self.settings = replace(settings, database=database) if database else settings
        self.db = Database(self.settings, driver)
        self.device = device
        self.progress = progress
        self._search_cache: dict[str, EmbeddingRecord] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the driver, unless the caller supplied it."""
        self.db.close()

    def names(self) -> list[str]:
        """Return the names of the database's embeddings, sorted."""
        return catalog.list_names(self.db)

    def find_leftover_names(self) -> list[str]:
        """Return the names of embeddings whose definitions were deleted without `drop`."""
        return leftovers.find_leftover_names(self.db, scan_nodes=False)

    def create(
        self,
        name: str,
        labels: Sequence[str] = (),
        *,
        context: Sequence[str] = (),
        keys: Sequence[str] = (),
        features: Sequence[str] = (),
        identity: Sequence[str] = (),
        relationships: Sequence[str] = (),
        directed: Sequence[str] = (),
        weights: Sequence[str] = (),
        trigger: bool = True,
        config: str | Path | None = None,
    ) -> CreateResult:
        """Profile the graph, store the definition of an embedding, and install its trigger.

        Each sequence argument also accepts a single string.

        Args:
            name: The embedding's name: letters, digits and underscores.
            labels: The labels of the nodes that get vectors.
            context: The labels of nodes that are only inputs to their neighbours.
            keys: Key properties, as `property` or `Label.property`. Several for one label form a
                composite key. The default is that of a uniqueness constraint.
            features: The input properties, in the same form. By default they are inferred.
            identity: The labels whose nodes' identities are inputs too. By default, training may
                choose one.
            relationships: The relationship types to use. The default is those that exist now.
            directed: The types for which outgoing and incoming relationships differ.
            weights: Edge weight properties, as `property` or `TYPE.property`.
            trigger: Whether to install the APOC trigger that queues a job for each write.
            config: A TOML definition, instead of the sequence arguments. It may also change an
                existing embedding.

        Returns:
            The definition, whether it was created, changed or unchanged, and notes for the user.

        Raises:
            InputError: If the arguments do not match the graph or conflict with each other, or
                `name` exists with an incompatible definition.
            ServerError: If `trigger` is true and APOC is missing or its triggers are disabled.
        """
        if config is not None:
            if any((labels, context, keys, features, identity, relationships, directed, weights)):
                raise InputError(
                    "`config=` holds the whole definition. Move the other options into that file."
                )
            definition = read_toml(Path(config), name, partial(add_default_types, self.db))
            return create_embedding(self.db, name, definition, trigger, self.progress)
        options = CreateOptions(
            labels=_to_name_list(labels),
            context=_to_name_list(context),
            keys=_to_name_list(keys),
            features=_to_name_list(features),
            identity=_to_name_list(identity),
            relationships=_to_name_list(relationships),
            directed=_to_name_list(directed),
            weights=_to_name_list(weights),
        )
        return create_embedding(self.db, name, options, trigger, self.progress)

    def definition(self, name: str) -> Definition:
        """Return the stored definition of an embedding."""
        return self.get_embedding(name).definition

    def train(self, name: str, *, distributed: bool = False, **options: Any) -> VersionInfo:
        """Train a model, store it as the next version, and return that version.

        Args:
            name: The embedding.
            distributed: Train on a running worker instead of in this process.
            **options: The fields of `TrainOptions`, such as `method`, `dim` and `fanouts`.
                Without `target` or `similarity`, the task is that of the newest version.

        Raises:
            InputError: If an option is invalid, or does not suit the graph.
            NotReadyError: If `distributed` is true and no worker is running.
            TrainingError: If training produces no usable model.
        """
        embedding, train_options = self.get_embedding(name), TrainOptions(**options)
        if distributed:
            version = train_on_worker(self.db, embedding, train_options, self.progress)
        else:
            version = train_version(self.db, self.models, embedding, train_options, self.progress)
        return next(info for info in self.versions(name) if info.version == version)

    def retrain(self, name: str, if_drifted: bool = False) -> RetrainResult:
        """Profile the graph again, train, and switch to the new version if it is no worse.

        The features are inferred again, except for the user's overrides. The options and the task
        are those of the active version, which stays live for a rollback. If `retrain` made the
        active version, the version that it replaced is retired.

        Args:
            if_drifted: Do nothing unless the active version has harmful drift.

        Returns:
            The outcome, and the scores of both versions on the same held-out data.

        Raises:
            NotReadyError: If there is no active version, or the new one cannot be activated.
            TrainingError: If training produces no usable model.
        """
        embedding = self.get_embedding(name)
        return retrain_embedding(self.refresher, self.models, embedding, if_drifted, self.progress)

    def evaluate(
        self,
        name: str,
        version: int | None = None,
        *,
        target: str | None = None,
        against: int | None = None,
    ) -> Evaluation:
        """Return the scores of a version, by default the newest, on the current graph.

        Args:
            target: A property. The result then also scores how well the vectors predict it.
            against: The version whose nearest neighbours are compared with those of `version`.
                The default is the active version, else the previous one.

        Raises:
            InputError: If `target` cannot be used as a prediction target.
        """
        embedding = self.get_embedding(name)
        return evaluate_version(
            self.db, self.models, embedding, version, target, against, self.progress
        )

    def export_model(self, name: str, path: str | Path, version: int | None = None) -> int:
        """Write the model of a version, by default the newest, to a .safetensors file.

        Returns:
            The number of the exported version.

        Raises:
            InputError: If `path` cannot be written, or the stored model is corrupt.
        """
        return export_model(self.db, self.get_embedding(name), version, Path(path))

    def import_model(self, name: str, path: str | Path, *, trigger: bool = True) -> ImportResult:
        """Store a file from `export_model` as the next version of `name`.

        Args:
            name: The embedding. If it does not exist, it is created from the model's definition.
            path: The .safetensors file.
            trigger: Whether a newly created embedding gets a trigger.

        Returns:
            The new version number, and whether the definition was created, changed or unchanged.

        Raises:
            InputError: If the file is unreadable or corrupt, or the model's embedded labels or
                keys differ from those of `name`.
        """
        return import_model(self.db, name, Path(path), trigger, self.progress)

    def backfill(
        self,
        name: str,
        version: int | None = None,
        *,
        index: bool = True,
        distributed: bool = False,
    ) -> BackfillResult:
        """Write the missing and stale vectors of a version, by default the newest.

        The version becomes live, and the first one with an index also becomes active. A call
        resumes an interrupted backfill.

        Args:
            index: Whether to build the vector indexes.
            distributed: Partition the work among the running workers.

        Returns:
            The counts of nodes, written vectors and nodes with encoding errors.

        Raises:
            InputError: If the application already uses the name of an output property.
            NotReadyError: If `distributed` is true and no worker is running, or a job fails.
        """
        embedding = self.get_embedding(name)
        version = catalog.get_version(self.db, embedding, version).number
        return backfill_version(
            self.refresher,
            embedding,
            version,
            index=index,
            distributed=distributed,
            progress=self.progress,
        )

    def similar(
        self,
        name: str,
        key: object,
        k: int = 10,
        *,
        label: str | None = None,
        among: str | None = None,
        where: Mapping[str, object] | None = None,
    ) -> list[search.Hit]:
        """Return the `k` nearest neighbours of the node with `key`, by the active version.

        Args:
            label: The node's label, if nodes of several labels have `key`.
            among: The label to search, which may be a secondary one. The default is the node's own.
            where: Property values that every hit must match. A collection matches any of its items.

        Returns:
            The hits in descending order of score, which is from 0 to 1. The node itself is omitted.

        Raises:
            InputError: If an argument is invalid, or `key` is ambiguous.
            NotFoundError: If no node has `key`.
            NotReadyError: If there is no active version, or the node has no vector yet.
        """

        def find_hits(embedding: EmbeddingRecord) -> list[search.Hit]:
            return search.find_similar(
                self.db, embedding, key, k, label=label, among=among, where=where
            )

        # An embedding's labels and keys are immutable, so caching its record saves a round trip.
        if cached_embedding := self._search_cache.get(name):
            try:
                return find_hits(cached_embedding)
            except HopvecError:
                if self.get_embedding(name).uid == cached_embedding.uid:  # it was not recreated
                    raise
        embedding = self._search_cache[name] = self.get_embedding(name)
        return find_hits(embedding)

    def embed(
        self,
        name: str,
        key: object,
        properties: Mapping[str, object] | None = None,
        neighbours: Iterable[object] = (),
        *,
        label: str | None = None,
        version: int | None = None,
    ) -> Float32Array:
        """Compute the vector that an unsaved node will get once it is stored. Nothing is written.

        Args:
            key: The node's key, which determines the sample of its neighbours.
            properties: The node's properties.
            neighbours: Its relationships to stored nodes. A bare key means `Neighbour(key)`.
            label: The node's label, if the embedding has several.
            version: The default is the active version, else the newest.

        Returns:
            A unit vector of shape `[dim]`.

        Raises:
            InputError: If `key` is already stored, a label or a relationship type is not in the
                definition, or a property cannot be encoded.
            NotFoundError: If a neighbour does not exist.
        """
        embedding = self.get_embedding(name)
        neighbors = [
            neighbor if isinstance(neighbor, Neighbour) else Neighbour(neighbor)
            for neighbor in neighbours
        ]
        node = UnsavedNode(label, key, properties or {}, neighbors)
        return embed_unsaved_node(self.db, self.models, embedding, version, node)

    def export(self, name: str, path: str | Path, version: int | None = None) -> ExportResult:
        """Write the labels, keys and vectors of a version, by default the active one, to a file.

        Args:
            path: A .parquet, .npz or .npy file.

        Returns:
            The counts of exported nodes and of nodes that have no vector.

        Raises:
            InputError: If `path` has another suffix or cannot be written.
            NotReadyError: If the version has not been backfilled.
        """
        return export_vectors(self.db, self.get_embedding(name), version, Path(path), self.progress)

    def map(
        self,
        name: str,
        path: str | Path,
        version: int | None = None,
        *,
        sample: int = 5000,
        properties: Sequence[str] | None = None,
        all_properties: bool = False,
    ) -> MapResult:
        """Write an HTML page that plots the vectors of a version, by default the active one.

        By default the page includes no property value, except keys that do not look personal.

        Args:
            path: The HTML file.
            sample: The maximum number of nodes to plot.
            properties: The properties to include. Naming a key includes it even if it is personal.
            all_properties: Include every key and property, except lists of numbers and binary
                values. It cannot be combined with `properties`.

        Returns:
            The nodes, keys and properties that the page includes.

        Raises:
            InputError: If an argument is invalid, or `path` cannot be written.
            NotReadyError: If the version has not been backfilled.
        """
        embedding, property_names = self.get_embedding(name), _to_name_list(properties or ())
        if all_properties and property_names:
            raise InputError(
                "`properties=` and `all_properties=True` contradict each other. Give only one."
            )
        requested_names = None if all_properties else property_names
        return draw_map(
            self.db, embedding, version, Path(path), sample, requested_names, self.progress
        )

    def to_pyg(self, name: str, version: int | None = None) -> Data:
        """Load the embedding's whole graph, context nodes included, into memory as PyG `Data`.

        Args:
            version: The version whose frozen statistics encode the properties. By default the
                statistics are fitted to the current graph, so no model is needed.

        Returns:
            `x` of shape `[node_count, feature_count]`, `edge_index` of shape `[2, edge_count]`
            with each related pair in both directions, and the attributes in docs/python.md.
        """
        embedding = self.get_embedding(name)
        if version is None:
            return to_pyg(self.db, embedding.definition, None, self.progress)
        version = catalog.get_version(self.db, embedding, version).number
        model = self.models.get_embedder(embedding, version).model
        return to_pyg(self.db, model.definition, model.features, self.progress)

    def doctor(self) -> list[Check]:
        """Check the servers, the workers and the device. A failure is returned, not raised."""
        return run_checks(self.db, self.settings, self.device)

    def statements(self, name: str) -> tuple[str, str]:
        """Return an application's Cypher for a similarity search, and for requesting a refresh.

        Both statements are for the embedding's first label.
        """
        embedding = self.get_embedding(name)
        return search.format_public_statements(embedding, embedding.definition.embedded_labels[0])

    def status(self, name: str, max_lag: float | None = None) -> Status:
        """Return the state of an embedding's versions, queue, trigger and workers.

        The result's `faults` is empty if the embedding is healthy.

        Args:
            name: An embedding, or a name from `find_leftover_names`.
            max_lag: Report a fault if the oldest open job is older than this, in seconds.
        """
        return get_status(self.db, name, max_lag)

    def wait_until_fresh(self, name: str, timeout: float = 60) -> None:
        """Block until the vectors reflect every change that was committed before this call.

        Raises:
            NotReadyError: After `timeout` seconds, or if the job of such a change has failed.
        """
        wait_until_fresh(self.db, self.get_embedding(name), timeout)

    def verify(
        self,
        name: str,
        version: int | None = None,
        *,
        sample: int | None = None,
        repair: bool = False,
    ) -> list[VerifyResult]:
        """Compare the stored vectors with recomputed ones.

        Args:
            version: The version to check. The default is every live version.
            sample: Check only this many random nodes.
            repair: Rewrite the vectors that differ.

        Returns:
            One result for each version, with the counts of checked and wrong vectors.

        Raises:
            NotReadyError: If no requested version is live.
        """
        embedding = self.get_embedding(name)
        return verify_vectors(
            self.refresher, embedding, version, sample=sample, repair=repair, progress=self.progress
        )

    def retry(self, name: str, *, discard: bool = False) -> int:
        """Requeue the failed jobs, or delete them if `discard` is true, and return their count."""
        return job_queue.retry_failed_jobs(self.db, self.get_embedding(name), discard=discard)

    def activate(self, name: str, version: int | None = None) -> int:
        """Atomically switch every search to a version, by default the newest.

        It first waits for the jobs that were queued before the version's backfill ended.

        Returns:
            The number of the version that is now active.

        Raises:
            NotReadyError: If the backfill or the index is incomplete, or one of those jobs has
                failed or is not being processed.
        """
        return activate_version(self.db, self.get_embedding(name), version)

    def retire(self, name: str, version: int) -> None:
        """Remove a version's vectors and indexes. Its model remains, and can be backfilled again.

        Raises:
            NotReadyError: If `version` is the active version.
        """
        retire_version(self.db, self.get_embedding(name), version, self.progress)

    def footprint(self, name: str) -> Footprint:
        """Return the trigger, jobs, models, indexes and properties that `drop` would remove."""
        return get_footprint(self.db, name)

    def drop(self, name: str) -> None:
        """Remove an embedding, or the leftovers of one. A call resumes an interrupted drop."""
        drop_embedding(self.db, name, self.progress)

    def versions(self, name: str) -> list[VersionInfo]:
        """Return the embedding's versions, oldest first, including retired ones."""
        embedding = self.get_embedding(name)
        return [
            VersionInfo(
                version=record.number,
                state=get_version_state(embedding, record),
                dim=record.dim,
                trained_at=record.trained_at,
                report=msgspec.json.decode(record.report),
            )
            for record in catalog.list_versions(self.db, embedding)
        ]

    def get_embedding(self, name: str) -> EmbeddingRecord:
        """Read the embedding's current catalog record.

        Raises:
            InputError: If it is stored in a newer format than this release reads.
        """
        return catalog.get_embedding(self.db, name)

    @cached_property
    def models(self) -> ModelCache:
        """The cache of the models that this client has loaded onto its device."""
        return ModelCache(self.db, self.device)

    @cached_property
    def refresher(self) -> Refresher:
        """The `Refresher` that computes and writes vectors in this process."""
        return Refresher(self.db, self.models)


def _to_name_list(names: Sequence[str]) -> list[str]:
    """Return `names` as a list. A string is one name, not a sequence of characters."""
    return [names] if isinstance(names, str) else list(names)
