"""Keep the trigger's scope equal to what the definition and the live versions read."""

from contextlib import suppress

from hopvec.definition import Definition
from hopvec.errors import InputError, NotFoundError, NotReadyError
from hopvec.refresh.model_definition import read_model_definition
from hopvec.store import catalog, trigger
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.watched_scope import build_watched_scope
from hopvec.utils.progress import Progress


def check_compatible(embedding: EmbeddingRecord, definition: Definition, remediation: str) -> None:
    """Check that a version with `definition` can be live beside the others of `embedding`.

    Raises:
        InputError: If it gives other nodes a vector, or a label another key.
    """
    signatures = {label.name: label.key_signature for label in embedding.watched_topology.labels}
    if definition.embedded_signature != embedding.definition.embedded_signature or any(
        signatures.get(label.name, label.key_signature) != label.key_signature
        for label in definition.labels
    ):
        raise InputError(
            f"The labels that get vectors in {embedding.name}, and the key of each label, are "
            f"fixed, because all its versions share them. {remediation}"
        )


def widen_scope(
    db: Database, embedding: EmbeddingRecord, definition: Definition
) -> EmbeddingRecord:
    """Store a scope that also covers `definition`. The trigger is then outdated, if it changed.

    Raises:
        NotReadyError: If `embedding` was changed since it was read.
    """
    scope = embedding.watched.add_definition(definition)
    if scope == embedding.watched:
        return embedding
    return catalog.update_definition(db, embedding, embedding.definition, scope)


def narrow_scope(db: Database, name: str, progress: Progress) -> None:
    """Stop watching what only retired versions read, so that writes to it cause no work.

    The scope stays as it is if a live model cannot be read, or after a concurrent change.
    """
    with suppress(InputError, NotFoundError, NotReadyError):
        embedding = catalog.get_embedding(db, name)
        if embedding.watched == build_watched_scope([embedding.definition], embedding.watched):
            return
        definitions = [read_model_definition(db, embedding, version) for version in embedding.live]
        scope = build_watched_scope([embedding.definition, *definitions], embedding.watched)
        if scope != embedding.watched:
            embedding = catalog.update_definition(db, embedding, embedding.definition, scope)
            trigger.ensure_trigger(db, embedding, progress)
