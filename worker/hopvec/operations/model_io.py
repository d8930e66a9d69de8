"""Export a model to a file, and import it into a database with the same schema."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from hopvec.definition import Definition
from hopvec.errors import InputError
from hopvec.inference.container import pack_artifact, unpack_artifact
from hopvec.operations.create import create_embedding
from hopvec.operations.trigger_scope import check_compatible
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.utils.atomic_write import write_atomically
from hopvec.utils.progress import Progress, ignore_progress
lazy from hopvec.inference.artifact import Model  # an export needs no torch


@dataclass(frozen=True)
class ImportResult:
    """The new version, and the effect of the import on the embedding's definition."""

    version: int
    definition: str  # "created", "changed" or "unchanged"


def export_model(db: Database, embedding: EmbeddingRecord, version: int | None, path: Path) -> int:
    """Write a version, by default the newest, with a checksum, and return its number.

    Raises:
        InputError: If the stored model is damaged. `path` is then left as it was.
    """
    number = catalog.get_version(db, embedding, version).number
    with write_atomically(path, [".safetensors"]) as temporary_path:
        artifact = catalog.get_artifact(db, embedding, number)
        header, arrays = unpack_artifact(artifact, f"The model {embedding.name}@{number}")
        temporary_path.write_bytes(pack_artifact(header, arrays))
    return number


def import_model(
    db: Database, name: str, path: Path, trigger: bool = True, progress: Progress = ignore_progress
) -> ImportResult:
    """Store the model in `path`, with its heads, as the next version of the embedding `name`.

    Args:
        trigger: Whether to install a trigger, if `name` does not exist and is therefore created.

    Raises:
        InputError: If `path` is unreadable or damaged, or the model has other embedded labels or
            keys than the existing embedding `name`.
    """
    try:
        model = Model.from_bytes(path.expanduser().read_bytes(), f"The file {path}")
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}). Name a file from `hopvec export-model`."
        ) from error
    definition = replace(model.definition, name=name, trigger=trigger)
    outcome = _ensure_embedding(db, definition, progress)
    artifact = dataclasses.replace(model, definition=definition).to_bytes()
    report = {"method": model.encoder.config.method, "imported": path.name}
    if model.options and model.options.target:
        report["target"] = model.options.target
    version = catalog.add_model(
        db,
        catalog.get_embedding(db, name),
        artifact,
        model.encoder.dim,
        report,
        output_names=model.output_names,
    )
    return ImportResult(version, outcome)


def _ensure_embedding(db: Database, definition: Definition, progress: Progress) -> str:
    """Create or update the embedding, so that its trigger watches all inputs of `definition`.

    Returns:
        The value for `ImportResult.definition`.
    """
    for embedding in catalog.list_embeddings(db):
        if embedding.name != definition.name:
            continue
        check_compatible(embedding, definition, "Import this model under a new name.")
        if embedding.watched.add_definition(definition) == embedding.watched:
            return "unchanged"
        definition = replace(definition, trigger=embedding.definition.trigger)
    return create_embedding(
        db, definition.name, definition, definition.trigger, progress, is_from_model=True
    ).outcome
