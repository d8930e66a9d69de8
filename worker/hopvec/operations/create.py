"""Store a definition and install its trigger. A failed creation is rolled back."""

from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from hopvec.definition import Definition
from hopvec.errors import InputError
from hopvec.operations.create_options import CreateOptions
from hopvec.operations.infer_definition import DefinitionBuilder
from hopvec.operations.overrides import extract_options
from hopvec.operations.trigger_scope import check_compatible
from hopvec.operations.versions import drop_embedding, remove_leftovers
from hopvec.store import catalog, leftovers, trigger
from hopvec.store.application_triggers import TriggerConflictError, check_triggers_on_sample
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.utils.progress import Progress, ignore_progress

CreateOutcome = Literal["created", "changed", "unchanged"]


@dataclass(frozen=True)
class CreateResult:
    """The stored definition, what happened to it, and warnings for the user."""

    definition: Definition
    outcome: CreateOutcome
    notes: list[str]


def create_embedding(
    db: Database,
    name: str,
    source: CreateOptions | Definition,
    with_trigger: bool,
    progress: Progress = ignore_progress,
    *,
    is_from_model: bool = False,
) -> CreateResult:
    """Create the embedding `name`, or update it. Repeating a call changes nothing.

    Args:
        source: Options from which to infer a definition, or a definition. Only a definition can
            update an existing embedding.
        with_trigger: False installs no trigger, even if the definition has `trigger` set.
        is_from_model: `source` is that of a trained model, so the graph may lack some of its types.

    Raises:
        InputError: If `source` does not match the graph, or conflicts with an existing embedding.
        ServerError: If the trigger cannot be installed.
    """
    builder = DefinitionBuilder(db, name)
    if isinstance(source, CreateOptions):
        definition = builder.infer_definition(source)
    else:
        known = [embedding.definition for embedding in catalog.list_embeddings(db, name)]
        known += [source] * is_from_model
        known_types = {relationship.type for other in known for relationship in other.relationships}
        definition = builder.complete_definition(replace(source, name=name), known_types)
    notes = list(builder.notes)
    definition = replace(definition, trigger=definition.trigger and with_trigger)
    if definition.trigger and not trigger.are_triggers_available(db):
        definition = replace(definition, trigger=False)
        notes.append("This server's APOC has no triggers, as on Aura.")
    inferred = builder.infer_defaults(definition)
    if definition.trigger:
        trigger.check_trigger_installable(db, name)
    if name not in catalog.list_names(db) and leftovers.has_leftovers(db, name):
        remove_leftovers(db, name, progress, keep_trigger=definition.trigger)
        notes.append(f"Removed what was left of an earlier {name}, which was deleted.")
    embedding, is_new = catalog.add_embedding(db, definition, inferred)
    try:
        check_triggers_on_sample(db, embedding, 1)
    except TriggerConflictError as error:
        notes.append(str(error))
    if is_new:
        _install_trigger_or_roll_back(db, embedding, progress)
        return CreateResult(definition, "created", notes)
    if embedding.dropping:
        raise InputError(f"{name} is half dropped. Run `hopvec drop {name}` again first.")
    if isinstance(source, CreateOptions):
        _check_repeated_options(embedding, definition, source)
        definition = embedding.definition
    return CreateResult(definition, redefine_embedding(db, embedding, definition, progress), notes)


def redefine_embedding(
    db: Database,
    embedding: EmbeddingRecord,
    definition: Definition,
    progress: Progress,
    inferred: Definition | None = None,
) -> CreateOutcome:
    """Store `definition` for later versions, and make the trigger watch what it reads.

    Args:
        inferred: As for `catalog.update_definition`.

    Raises:
        InputError: If `definition` has other embedded labels or keys.
    """
    name = embedding.name
    if embedding.definition == definition and inferred in (None, embedding.inferred_definition):
        trigger.ensure_trigger(db, embedding, progress)
        return "unchanged"
    check_compatible(embedding, definition, f"Choose another name, or run `hopvec drop {name}`.")
    updated = catalog.update_definition(db, embedding, definition, inferred=inferred)
    trigger.ensure_trigger(db, updated, progress)
    if embedding.definition.trigger and not definition.trigger:
        trigger.remove_trigger(db, name, progress)
    return "changed"


def _check_repeated_options(
    embedding: EmbeddingRecord, definition: Definition, options: CreateOptions
) -> None:
    """Check that `options` asks for the stored definition, whatever inference would find today."""
    if extract_options(embedding.definition, options) != extract_options(definition, options):
        name = embedding.name
        raise InputError(
            f"{name} exists already, with another definition. Edit what `hopvec show {name}` "
            f"prints and pass it with `config=`, choose another name, or run `hopvec drop {name}`."
        )


def _install_trigger_or_roll_back(
    db: Database, embedding: EmbeddingRecord, progress: Progress
) -> None:
    try:
        trigger.ensure_trigger(db, embedding, progress)
    except BaseException:
        drop_embedding(db, embedding.name)
        raise
