"""The definition of an embedding: its labels, keys, features and relationship types.

The field names are stored in Neo4j and in model artifacts, and are the keys of the TOML file.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Annotated, Literal

import msgspec

from hopvec.errors import InputError

MAX_EDGE_TYPES = 64  # an edge stores its types as the bits of one uint64
LABELS_PROPERTY = ":labels"  # the name of the feature that holds a node's secondary labels

# The values of `Feature.format` that are not patterns.
DECIMAL_POINT, DECIMAL_COMMA = "1,234.5", "1.234,5"
ANY_DATE, ANY_DATE_DAY_FIRST = "any", "any, day first"
BRACKETED_LIST = "[a, b]"

# For each type that has formats: a pattern that they match, and their description.
_LIST_FORMATS = r"\[a, b\]|a.+b", f'"{BRACKETED_LIST}", or a separator between a and b: "a|b"'
_FORMATS: dict[str | None, tuple[str, str]] = {
    "number": (r"1,234\.5|1\.234,5", f'"{DECIMAL_POINT}" or "{DECIMAL_COMMA}"'),
    "date": (
        f".*%.*|{ANY_DATE}|{ANY_DATE_DAY_FIRST}",
        f'one like "%d/%m/%Y", "{ANY_DATE}" or "{ANY_DATE_DAY_FIRST}"',
    ),
    "categories": _LIST_FORMATS,
    "numbers": _LIST_FORMATS,
}

FeatureType = Literal[
    "number",
    "numbers",
    "boolean",
    "category",
    "categories",
    "date",
    "time",
    "duration",
    "point",
    "text",
    "string",
]


class _DefinitionStruct(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True
):
    """Stored as JSON, and shown to users as TOML."""


class Feature(_DefinitionStruct, frozen=True):
    """One property of a label, and how it is encoded.

    Attributes:
        type: None if no type can parse the values, or if the type is yet to be inferred.
        on: Whether the model reads the property.
        weight: Multiplies the total variance of the property's columns.
        model: A sentence-transformers model that replaces hashed TF-IDF.
        prompt: The prefix of each text for `model`. None selects the model's own.
        format: How a number, a date or a list is written as text. For a date, it may be a
            `strptime` format, and None means ISO 8601.
        units: The factor of each unit that a number may have.
        case_sensitive: Whether categories that differ only in letter case are distinct.
        secondary_labels: If given, the value is not a property, but those of them that a node has.
        why: The reason that type inference gave.

    Raises:
        InputError: If `format`, `units`, `model` or another field does not suit `type`.
    """

    property: str
    type: FeatureType | None = None
    on: bool = True
    weight: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 1.0
    model: str | None = None
    prompt: str | None = None
    format: str | None = None
    why: str = ""
    units: tuple[tuple[str, float], ...] = ()
    case_sensitive: bool | None = None
    secondary_labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        pattern, formats = _FORMATS.get(self.type, ("(?!)", ""))
        if self.format is not None and not re.fullmatch(pattern, self.format, re.DOTALL):
            remediation = (
                f"Use {formats}" if formats else f"Use the type {' or '.join(map(str, _FORMATS))}"
            )
            raise InputError(
                f"The property {self.property!r} cannot have the format {self.format!r}. "
                f"{remediation}, or remove the format."
            )
        if self.units and (self.type != "number" or self.format is None):
            raise InputError(
                f"The property {self.property!r} has units, which require "
                f'type = "number" and a format such as "{DECIMAL_POINT}".'
            )
        if bool(self.secondary_labels) != (self.property == LABELS_PROPERTY) or (
            self.secondary_labels and self.type != "categories"
        ):
            raise InputError(
                f"The feature {self.property!r} is invalid. Secondary labels require "
                f'property = "{LABELS_PROPERTY}", type = "categories" and `secondary_labels`.'
            )
        if self.model is not None and self.type not in ("text", "string"):
            raise InputError(
                f"The property {self.property!r} has a model but is not text. "
                'Set its type to "text", or remove the model.'
            )
        if self.prompt is not None and not self.model:
            raise InputError(
                f"The property {self.property!r} has a prompt but no model. "
                "Set its model, or remove the prompt."
            )


class Label(_DefinitionStruct, frozen=True):
    """A node label, with its key and features."""

    name: str
    key: str | tuple[str, ...] | None = None  # a property, several, or None for the element id
    context: bool = False  # the nodes are inputs to their neighbors, and get no vector
    identity: bool = False  # a hash embedding of the key is an additional input
    features: tuple[Feature, ...] = ()
    key_is_list: bool | None = None  # the one key property holds lists
    key_label: str | None = None  # another label of the nodes, whose index covers the key

    def __post_init__(self) -> None:
        if isinstance(self.key, tuple) and (len(set(self.key)) < 2 or self.key_is_list):
            raise InputError(
                f"The key of {self.name} is {list(self.key)}. Give one property as text, or a list "
                "of at least two different ones without `key_is_list`."
            )

    @property
    def key_properties(self) -> tuple[str, ...]:
        """The properties of the key. There are none if it is the element id."""
        return (self.key,) if isinstance(self.key, str) else self.key or ()

    @property
    def key_name(self) -> str:
        """The key, as messages name it."""
        if isinstance(self.key, tuple):
            return f"({', '.join(self.key)})"
        return self.key or "element id"

    @property
    def has_compound_key(self) -> bool:
        """Whether a key has several parts: the values of several properties, or a list's items."""
        return isinstance(self.key, tuple) or bool(self.key and self.key_is_list)

    @property
    def key_signature(self) -> object:
        """A value that is equal for two labels whose nodes have the same hashes."""
        return self.name, self.key, self.has_compound_key

    @property
    def inputs(self) -> tuple[Feature, ...]:
        """The features that are on."""
        return tuple(feature for feature in self.features if feature.on)


class Relationship(_DefinitionStruct, frozen=True):
    """A relationship type that the model distinguishes from the others."""

    type: str
    directed: bool = False  # outgoing and incoming are different edge types
    weight: str | None = None  # the property that holds each relationship's weight
    # The median weight. It divides every weight, and replaces a missing one.
    usual_weight: Annotated[float, msgspec.Meta(gt=0, le=1e300)] = 1.0
    # Multiplies each weight after that division, so that types which share a property differ.
    relative_weight: Annotated[float, msgspec.Meta(gt=0, le=1e6)] | None = None


class Definition(_DefinitionStruct, frozen=True):
    """The subgraph and the properties that an embedding is computed from.

    A node belongs to the first of `labels` that it has, and only if it has that label's key.

    Raises:
        InputError: If the name is invalid, a label or type is repeated, no label gets vectors,
            or a context label precedes one.
    """

    name: str
    labels: tuple[Label, ...]
    relationships: tuple[Relationship, ...] = ()
    other_relationships: bool = True  # relationships of unlisted types are edges too
    trigger: bool = True
    other_properties: bool = True  # `retrain` may turn on properties that are not listed

    def __post_init__(self) -> None:
        check_name(self.name)
        _check_unique("label", (label.name for label in self.labels))
        _check_unique("type", (relationship.type for relationship in self.relationships))
        if any(
            relationship.directed
            for relationship in self.relationships[len(self._distinguished_types) :]
        ):
            raise InputError(
                f"A directed type is beyond the limit of {MAX_EDGE_TYPES} edge types, in which it "
                "counts twice. List it earlier, or direct fewer types."
            )
        if not self.embedded_labels:
            raise InputError("No label would get vectors. Give at least one with `labels=`.")
        if self.labels[: len(self.embedded_labels)] != self.embedded_labels:
            raise InputError("Context labels must come after the others. Move them to the end.")

    @property
    def embedded_labels(self) -> tuple[Label, ...]:
        """The labels whose nodes get vectors. They are a prefix of `labels`."""
        return tuple(label for label in self.labels if not label.context)

    @property
    def identity_labels(self) -> tuple[int, ...]:
        """The indices of the labels that have `identity` set."""
        return tuple(index for index, label in enumerate(self.labels) if label.identity)

    @property
    def edge_types(self) -> tuple[tuple[Relationship, bool], ...]:
        """The (relationship, is incoming) pairs that a model distinguishes."""
        return tuple(
            (relationship, is_incoming)
            for relationship in self._distinguished_types
            for is_incoming in (False, True)[: 1 + relationship.directed]
        )

    @property
    def _distinguished_types(self) -> tuple[Relationship, ...]:
        """The first types, up to `MAX_EDGE_TYPES`. The others count as unlisted types would."""
        totals = accumulate(1 + relationship.directed for relationship in self.relationships)
        return self.relationships[: sum(total <= MAX_EDGE_TYPES for total in totals)]

    @property
    def weighted_relationships(self) -> tuple[Relationship, ...]:
        """The relationship types that have a weight property."""
        return tuple(relationship for relationship in self.relationships if relationship.weight)

    @property
    def has_edge_attributes(self) -> bool:
        """Whether edges can differ in type or weight."""
        return len(self.edge_types) > 1 or bool(self.weighted_relationships)

    @property
    def embedded_signature(self) -> object:
        """A value that is equal for definitions in which the same nodes and keys get vectors.

        All versions of an embedding share it.
        """
        return [label.key_signature for label in self.embedded_labels]


def check_name(name: str) -> None:
    """Check that an embedding's `name` can be part of property, index and trigger names.

    Raises:
        InputError: If it cannot.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
        raise InputError(
            f"{name!r} cannot name an embedding. Use up to 63 letters, digits and underscores, "
            "starting with a letter."
        )


def _check_unique(noun: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The {noun} {name!r} is given twice. Give each {noun} once.")
