"""Train a model on the stored graph, and store it as the next version."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from hopvec.definition import Definition
from hopvec.drift.detector import capture_profile
from hopvec.drift.profile import GraphProfile
from hopvec.errors import InputError
from hopvec.graph.arrays import Int64Array
from hopvec.inference.artifact import Model
from hopvec.operations.training_data import TrainingSample
from hopvec.refresh.model_cache import ModelCache
from hopvec.store import catalog
from hopvec.store.catalog import DriftState, EmbeddingRecord
from hopvec.store.database import Database
from hopvec.train_options import TrainOptions
from hopvec.training.data import TrainingGraph
from hopvec.training.methods import METHOD_REGISTRY
from hopvec.training.trainer import train_encoder
from hopvec.utils.progress import Progress, ignore_progress


@dataclass(frozen=True)
class TrainedModel:
    """A model that is not stored yet, with the graph on which it was trained."""

    model: Model
    report: dict[str, Any]
    drift_state: DriftState
    graph: TrainingGraph
    node_ids: Int64Array  # of the rows of `graph`

    def store_version(
        self, db: Database, embedding: EmbeddingRecord, request_id: str | None = None
    ) -> int:
        """Store it as the next version, and return that. See `catalog.add_model`."""
        model = self.model
        return catalog.add_model(
            db,
            embedding,
            model.to_bytes(),
            model.encoder.dim,
            self.report,
            request_id,
            model.output_names,
            self.drift_state,
        )


def train_version(
    db: Database,
    models: ModelCache,
    embedding: EmbeddingRecord,
    options: TrainOptions,
    progress: Progress = ignore_progress,
    request_id: str | None = None,
) -> int:
    """Train on `models.device`, store the model, and return its version number.

    If `options` names no task, it keeps that of version `options.start`, or else of the newest.

    Args:
        request_id: Stored with the version, so that whoever queued the training can find it.

    Raises:
        InputError: If the graph has no node to train on, or `options` does not suit it.
        NotFoundError: If the version `options.start` does not exist.
        TrainingError: If training gives no valid model.
    """
    notes = []
    if not options.has_task and catalog.list_versions(db, embedding):
        previous = catalog.get_version(db, embedding, options.start)
        if target := msgspec.json.decode(previous.report).get("target"):
            options = replace(options, target=target)
            notes.append(
                f"Kept the task of version {previous.number}, which is to predict {target!r}. "
                "For plain similarity, pass `similarity=True`."
            )
    try:
        trained = train_model(db, models, embedding, embedding.definition, options, progress)
    except InputError as error:
        raise InputError(" ".join([str(error), *notes])) from error
    trained.report["notes"][:0] = notes
    return trained.store_version(db, embedding, request_id)


def train_model(
    db: Database,
    models: ModelCache,
    embedding: EmbeddingRecord,
    definition: Definition,
    options: TrainOptions,
    progress: Progress,
) -> TrainedModel:
    """Train on `definition`, or on that of version `options.start`. See `train_version`."""
    if options.start is None:
        definition, stored_options = _remove_feature(definition, options.target), options
        features = initial_encoder = inherited_split_seed = None
    else:
        initial_version = catalog.get_version(db, embedding, options.start).number
        initial_model = models.get_embedder(embedding, initial_version).model
        definition, features = initial_model.definition, initial_model.features
        initial_encoder = initial_model.encoder
        # Any other split would hold out edges and target values on which it was trained.
        inherited_split_seed = initial_model.split_seed
        stored_options = replace(
            get_train_options(initial_model), target=options.target, similarity=False
        )
    split_seed = options.seed if inherited_split_seed is None else inherited_split_seed
    sample = TrainingSample(db, definition, split_seed, progress, features)
    profile, known_links = capture_profile(db, definition)
    graph = sample.read_training_graph(options.target, progress)
    result = train_encoder(graph, options, models.device, progress, initial_encoder, split_seed)
    model_definition = _add_identities(definition, result.encoder.config.identity_labels)
    model = Model(
        model_definition,
        sample.features.with_identities(model_definition),
        result.encoder,
        options.seed,
        inherited_split_seed,
        options=stored_options,
    )
    report: dict[str, Any] = result.report | {
        "reads_target": is_model_input(definition, options.target),
        "identity": [label.name for label in model_definition.labels if label.identity],
        "notes": [*result.report["notes"], *_describe_absent_inputs(embedding.name, profile)],
    }
    profile = replace(profile, link_score=report["scores"][report["chosen"]].get("links"))
    drift_state = DriftState(catalog.encode_json(profile), known_links)
    return TrainedModel(model, report, drift_state, graph, sample.ids)


def get_train_options(model: Model) -> TrainOptions:
    """Return the options that train `model` anew. A format 1 model does not record its target."""
    if model.options:
        return model.options
    config = model.encoder.config
    is_default = (config.method, config.fanouts) == ("auto", METHOD_REGISTRY["auto"].fanouts)
    fanouts = None if is_default else config.fanouts
    return TrainOptions(
        method=config.method, dim=config.dim, fanouts=fanouts, seed=model.split_seed
    )


def is_model_input(definition: Definition, property_name: str | None) -> bool:
    """Return whether any label of `definition` encodes the property `property_name`."""
    return any(
        feature.property == property_name for label in definition.labels for feature in label.inputs
    )


def _remove_feature(definition: Definition, target: str | None) -> Definition:
    """Prevent target leakage: a model that reads `target` fails wherever it is missing."""
    labels = []
    for label in definition.labels:
        features = tuple(feature for feature in label.features if feature.property != target)
        labels.append(replace(label, features=features))
    return replace(definition, labels=tuple(labels))


def _add_identities(definition: Definition, label_indices: tuple[int, ...]) -> Definition:
    labels = [
        replace(label, identity=label.identity or index in label_indices)
        for index, label in enumerate(definition.labels)
    ]
    return replace(definition, labels=tuple(labels))


def _describe_absent_inputs(name: str, profile: GraphProfile) -> Iterator[str]:
    for label, label_profile in zip(profile.definition.labels, profile.labels, strict=True):
        for feature, property_profile in zip(label.inputs, label_profile.inputs, strict=True):
            if not property_profile.usable:
                yield (
                    f"{label.name}.{feature.property} is an input, but no sampled node has a valid "
                    f"{feature.type} in it. To infer again, run `hopvec retrain {name}`."
                )
