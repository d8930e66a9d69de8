"""Nearest-neighbor search on the vectors of the active version."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any
from uuid import UUID

import msgspec
from neo4j.spatial import Point
from neo4j.time import DateTime, Time

from hopvec.definition import Label
from hopvec.errors import InputError, NotFoundError, NotReadyError, ServerError, UnavailableError
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database, MissingIndexError, Row
from hopvec.store.literals import format_literal
from hopvec.store.matching import Matcher, build_filter_matcher, build_key_matcher
from hopvec.store.property_names import PropertyNames
from hopvec.store.server_info import get_server_info, parse_release
from hopvec.utils.validation import require_names
from hopvec_cypher import cypher

MAX_RESULT_COUNT = 10_000
PUBLIC_RESULT_COUNT = 10  # the LIMIT of the statements that applications copy
_EXTRA_CANDIDATE_COUNT = 90
_CANDIDATES_PER_FILTERED_RESULT = 20
_MAX_ATTEMPTS = 10
_MIN_IN_INDEX_FILTER_RELEASE = (2026, 6)  # the first release whose SEARCH takes IN


class Hit(msgspec.Struct):
    """One result of a search.

    Attributes:
        label: The node's label.
        key: The node's key, in its stored type. A composite key is a list.
        score: (1 + cosine) / 2, as the vector index computes it.
    """

    label: str
    key: Any
    score: float


def compute_base_candidate_count(k: int, *, is_filtered: bool = False) -> int:
    """Return how many candidates to request from the index for `k` results.

    The index is approximate, and on Neo4j 5.26 the candidate count is the only control of its
    recall. `macros/candidates.cypher` adds a term that grows with the label.
    """
    filtered_count = min(k * _CANDIDATES_PER_FILTERED_RESULT, MAX_RESULT_COUNT)
    return max(k + _EXTRA_CANDIDATE_COUNT, filtered_count if is_filtered else 0)


def find_similar(
    db: Database,
    embedding: EmbeddingRecord,
    key: object,
    k: int = 10,
    *,
    label: str | None = None,
    among: str | None = None,
    where: Mapping[str, object] | None = None,
) -> list[Hit]:
    """Return the `k` nodes nearest to the node with `key`, best first, from one model version.

    `key` and the values of `where` match stored values as `store.matching` describes. A search
    that overlaps a switch of the active version is repeated.

    Args:
        db: The connection.
        embedding: The embedding whose active version is searched.
        key: The key of the source node.
        k: The maximum number of hits.
        label: The label of the source node. By default, every embedded label is tried.
        among: The label of the hits. By default, that of the source node. It may be a secondary
            label of the embedded nodes.
        where: The values that the properties of each hit must match, by property name.

    Raises:
        InputError: If an argument is invalid, or several nodes have `key`.
        NotFoundError: If no node has `key`.
        NotReadyError: If the node has no vector, or the active version has no index.
        UnavailableError: If the active version changes during every attempt.
    """
    if not 1 <= k <= MAX_RESULT_COUNT:
        raise InputError(f"`k=` is {k}. Use 1 to {MAX_RESULT_COUNT:,}.")
    labels = [_get_label(embedding, label)] if label else embedding.definition.embedded_labels
    key_matchers, filters = _build_key_matchers(db, labels, key), _build_filters(db, where)
    target_labels = _resolve_target_labels(db, embedding, among)
    active_property = None
    for attempt in range(_MAX_ATTEMPTS):
        search_attempt = _SearchAttempt(
            db,
            embedding,
            key,
            key_matchers,
            operator.index(k),
            among or None,
            target_labels,
            filters,
        )
        outcome: list[Hit] | NotReadyError | ServerError
        try:
            outcome = search_attempt.find_hits()
            if search_attempt.is_complete:
                return outcome
        except (NotReadyError, ServerError) as error:
            outcome = error
        # Only an inactive version loses its index and vectors. So the outcome is valid if the
        # version that the search began with is still active.
        previous_property, active_property = (
            active_property,
            _read_active_property(db, embedding),
        )
        used_properties = search_attempt.used_properties | (
            {previous_property} if attempt else set()
        )
        if used_properties == {active_property}:
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
    raise UnavailableError(
        f"The active version of {embedding.name} changed during each of {_MAX_ATTEMPTS} attempts "
        "to search. Try again."
    )


@dataclass
class _SearchAttempt:
    """One attempt at a search.

    Attributes:
        key_matchers: For each label that the source node may have, by name.
        target_labels: The embedded labels whose nodes may have the label `among`.
        used_properties: The active vector property, as each statement read it.
        is_complete: Whether the first index query gave all `k` hits. `retire` drops the index
            before it erases any vector, so that result cannot be partial.
    """

    db: Database
    embedding: EmbeddingRecord
    key: object
    key_matchers: Mapping[str, Matcher]
    k: int
    among: str | None
    target_labels: Sequence[Label]
    filters: Mapping[str, Matcher]
    used_properties: set[str | None] = field(default_factory=set)
    is_complete: bool = False

    @property
    def _base_candidate_count(self) -> int:
        is_filtered = bool(self.filters or self._secondary_label)
        return compute_base_candidate_count(self.k, is_filtered=is_filtered)

    @property
    def _secondary_label(self) -> str | None:
        return None if self.among == self.target_labels[0].name else self.among

    def _get_target_label(self, source_label: Label) -> Label:
        labels_by_name = {label.name: label for label in self.target_labels}
        return labels_by_name.get(source_label.name, self.target_labels[0])

    def find_hits(self) -> list[Hit]:
        """Try the index, then the user's filtering index, then an exact comparison."""
        labels = [_get_label(self.embedding, name) for name in self.key_matchers]
        try:
            source_label, row = self._query_nodes(labels, exact=False)
        except NotFoundError:
            if not any(label.key_label for label in labels):
                raise
            # The node may lack the label that has the index.
            labels = [msgspec.structs.replace(label, key_label=None) for label in labels]
            source_label, row = self._query_nodes(labels, exact=False)
        target_label = self._get_target_label(source_label)
        # A search that misses the source node ended in a local optimum of the HNSW graph.
        is_local_optimum = target_label.name == source_label.name and not row["isSourceFound"]
        hits = [] if is_local_optimum else row["hits"]
        self.is_complete = len(hits) == self.k
        if len(hits) < self.k and self.filters and not (is_local_optimum or self._secondary_label):
            hits = self._query_filtering_index(target_label, row)
        if len(hits) < self.k:  # the matches are rare, or there are few nodes
            hits = self._query_nodes([source_label], exact=True)[1]["hits"]
        if self.filters and not hits:
            _validate_filters(self.db, target_label, self.filters)
        return [Hit(target_label.name, *hit) for hit in hits]

    def _query_nodes(self, labels: Sequence[Label], *, exact: bool) -> tuple[Label, Row]:
        """Return the label, among `labels`, of the node with the key, and its search's row."""
        embedding, matches = self.embedding, []
        parameters = self._build_parameters() | embedding.query_parameters
        for label in labels:
            target_label, key_matcher = self._get_target_label(label), self.key_matchers[label.name]
            statement = cypher(
                "search/find_similar",
                label=label,
                among=target_label,
                secondary_label=self._secondary_label,
                has_ranges=key_matcher.has_ranges,
                filtered_properties=tuple(self.filters),
                exact=exact,
            )
            try:
                rows = self.db.run(
                    statement, among=target_label.name, key=key_matcher.to_parameter(), **parameters
                )
            except MissingIndexError as error:
                raise NotReadyError(
                    f"The vector index of {embedding.name} is gone. Backfill the active version "
                    "to build it again."
                ) from error
            self.used_properties.update(row["property"] for row in rows)
            matches += [(label, row) for row in rows]
        return _select_embedded_node(embedding, self.key, labels, matches)

    def _query_filtering_index(self, target_label: Label, source_row: Row) -> list[Any]:
        """Return the hits from an index that can filter, or none if the user has no such index."""
        db, vector = self.db, source_row["property"]
        filtered_properties = tuple(self.filters)
        in_index_values = list(map(_select_in_index_values, self.filters.values()))
        if not all(in_index_values):
            return []
        indexes = db.run(
            cypher("search/find_filtering_index"),
            label=target_label.name,
            property=vector,
            filteredProperties=filtered_properties,
        )
        if not indexes or parse_release(get_server_info(db).version) < _MIN_IN_INDEX_FILTER_RELEASE:
            return []
        statement = cypher(
            "search/find_similar_in_index",
            among=target_label,
            index=indexes[0]["name"],
            vector=vector,
            filtered_properties=filtered_properties,
        )
        parameters = {
            "where": in_index_values,
            "k": self.k,
            "candidateCount": self._base_candidate_count,
        }
        row = db.fetch_row(statement, id=source_row["id"], **parameters)
        return list(row["hits"])

    def _build_parameters(self) -> dict[str, Any]:
        return {
            "where": [matcher.to_parameter() for matcher in self.filters.values()],
            "k": self.k,
            "baseCandidateCount": self._base_candidate_count,
        }


def _build_key_matchers(db: Database, labels: Sequence[Label], key: object) -> dict[str, Matcher]:
    """Return a matcher for each of `labels` whose key has as many parts as `key`."""
    matchers, errors = {}, []
    for label in labels:
        try:
            matchers[label.name] = build_key_matcher(db, key, label)
        except InputError as error:
            errors.append(error)
    if not matchers:
        raise errors[0]
    return matchers


def _resolve_target_labels(
    db: Database, embedding: EmbeddingRecord, among: str | None
) -> Sequence[Label]:
    labels = embedding.definition.embedded_labels
    if not among:
        return labels
    if among not in (label.name for label in labels):
        row = db.fetch_row(cypher("search/find_base_labels", labels=labels, secondary_label=among))
        if base_labels := list(compress(labels, row["isPresent"])):
            return base_labels
    return [_get_label(embedding, among)]


def _build_filters(db: Database, where: Mapping[str, object] | None) -> dict[str, Matcher]:
    where = where or {}
    if not isinstance(where, Mapping) or not all(isinstance(name, str) for name in where):
        raise InputError(
            f"`where=` is {where!r}. Map property names to values, as in {{'country': 'US'}}."
        )
    return {name: build_filter_matcher(db, name, value) for name, value in where.items()}


def _select_in_index_values(matcher: Matcher) -> list[Any]:
    """Return the values that SEARCH accepts after IN, or none if it cannot apply the filter."""
    if matcher.matches_null:
        return []
    return [value for value in matcher.values if not isinstance(value, Point | UUID | bytes)]


def _read_active_property(db: Database, embedding: EmbeddingRecord) -> str | None:
    active_version = catalog.get_embedding(db, embedding.name).active
    return None if active_version is None else PropertyNames(embedding.name, active_version).vector


def _get_label(embedding: EmbeddingRecord, name: str) -> Label:
    labels = {label.name: label for label in embedding.definition.embedded_labels}
    if name not in labels:
        raise InputError(
            f"{embedding.name} has no vectors for the label {name!r}. Use {', '.join(labels)}."
        )
    return labels[name]


def _validate_filters(db: Database, label: Label, filters: Mapping[str, Matcher]) -> None:
    """Raise InputError if a filter cannot match: its property is unknown or has another type."""
    known_names = db.fetch_row(cypher("server/list_property_names"))["names"]
    require_names(filters, known_names, "No node has this property")
    for name, matcher in filters.items():
        if matcher.matches_null or not matcher.values:
            continue
        statement = cypher("search/get_property_types", label=label, property=name)
        examples = db.fetch_row(statement)["examples"]
        requested_values = [*matcher.values, *(bounds[0] for bounds in matcher.ranges)]
        requested_types = set(map(_get_comparable_type, requested_values))
        if examples and requested_types.isdisjoint(map(_get_comparable_type, examples)):
            raise InputError(
                f"The filter on {name!r} has the value {format_literal(matcher.values[0])!r}, "
                f"which is not of the type of {label.name}.{name}. "
                f"Write it like {format_literal(examples[0])}."
            )


def _get_comparable_type(value: object) -> object:
    """Return a value that is the same for two values if Cypher's `=` can be true of them."""
    if isinstance(value, DateTime | Time):
        return type(value), value.tzinfo is None
    return float if type(value) is int else type(value)


def _select_embedded_node(
    embedding: EmbeddingRecord,
    key: object,
    labels: Sequence[Label],
    matches: list[tuple[Label, Row]],
) -> tuple[Label, Row]:
    """Return the one match for `key`, or raise if there is none, several, or it has no vector."""
    name = embedding.name
    matches = [(label, row) for label, row in matches if row["isPreferred"]] or matches
    matches = list({row["id"]: (label, row) for label, row in reversed(matches)}.values())
    if not matches:
        keys = " or ".join(f"{label.name} with {label.key_name}" for label in labels)
        raise NotFoundError(f"There is no such node: no {keys} {key!r}. Check the key.")
    if len(matches) > 1:
        names = sorted({label.name for label, _ in matches})
        remediation = (
            f"Pass `label=` {' or '.join(names)}." if len(names) > 1 else "Make the keys unique."
        )
        raise InputError(f"Several nodes have the key {key!r}. {remediation}")
    label, row = matches[0]
    if row["property"] is None:
        raise NotReadyError(
            f"{label.name} {key!r} is not embedded yet: {name} has no active version. "
            f"Run `hopvec train {name}` and `hopvec backfill {name}`."
        )
    if row["encodingError"]:
        raise NotReadyError(
            f"{label.name} {key!r} is not embedded: {row['encodingError']}. Correct that property."
        )
    if not row["hasVector"]:
        raise NotReadyError(
            f"{label.name} {key!r} is not embedded yet. Check that `hopvec worker` is running."
        )
    return label, row


def format_public_statements(embedding: EmbeddingRecord, label: Label) -> tuple[str, str]:
    """Return the Cypher with which applications search, and that which requests a refresh."""
    search_statement = cypher(
        "public/similar",
        name=embedding.name,
        label=label,
        k=PUBLIC_RESULT_COUNT,
        base_count=compute_base_candidate_count(PUBLIC_RESULT_COUNT),
    )
    return search_statement, cypher("public/request", name=embedding.name, label=label)
