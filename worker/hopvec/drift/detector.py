"""Capture a version's reference profile, and compare the present graph with it. Needs no torch."""

import re
from dataclasses import dataclass

import msgspec

from hopvec.definition import Definition
from hopvec.drift.comparison import LabelComparison
from hopvec.drift.finding import DriftFinding
from hopvec.drift.profile import GraphProfile, build_label_profile
from hopvec.features.bookkeeping import detect_bookkeeping
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graph_sample import LabelSample, sample_label
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.store.property_names import PropertyNames
lazy from hopvec.drift.known_links import capture_known_links
lazy from hopvec.refresh.model_definition import read_model_definition

_REFERENCE_SAMPLE_SIZE, _SAMPLE_SIZE = 1000, 500  # of each label
_CHANCE_LINK_SCORE = 0.5
_MIN_REFERENCE_MARGIN = 0.1  # above chance
_MIN_HARMFUL_MARGIN_LOSS = 0.5
_LINK_SCORE_DEVIATION = 0.3  # of one edge


class NewLinkScore(msgspec.Struct, frozen=True):
    """A version's link score on `edge_count` edges made since training. The names are stored."""

    score: float
    edge_count: int


@dataclass(frozen=True)
class DriftCheck:
    """The reference profile of a version, and a sample of the graph as it is now."""

    profile: GraphProfile
    is_profile_stored: bool
    samples: list[LabelSample]
    new_link_score: NewLinkScore | None  # as a worker last measured it
    own_property_pattern: re.Pattern[str]

    def list_findings(self) -> list[DriftFinding]:
        """Return the differences, the harmful ones first."""
        findings = [
            finding
            for index, sample in enumerate(self.samples)
            for finding in LabelComparison(
                self.profile, index, sample, self._is_ignored
            ).list_findings()
        ]
        if link_finding := self._compare_link_scores():
            findings.append(link_finding)
        # Several labels can report one relationship type.
        distinct_findings = {(finding.kind, finding.subject): finding for finding in findings}
        return sorted(distinct_findings.values(), key=lambda finding: not finding.harmful)

    def _is_ignored(self, property_name: str) -> object:
        return self.own_property_pattern.fullmatch(property_name) or detect_bookkeeping(
            property_name, "number", is_numeric=True
        )

    def _compare_link_scores(self) -> DriftFinding | None:
        reference, measured = self.profile.link_score, self.new_link_score
        if reference is None or not measured or not measured.edge_count:
            return None
        margin, fall = reference - _CHANCE_LINK_SCORE, reference - measured.score
        error = _LINK_SCORE_DEVIATION / measured.edge_count**0.5
        if margin < _MIN_REFERENCE_MARGIN or fall < _MIN_HARMFUL_MARGIN_LOSS * margin + 2 * error:
            return None
        message = (
            f"The link score is {measured.score:.0%} on relationships made since training, against "
            f"{reference:.0%} at training (chance: 50%)."
        )
        return DriftFinding("new_links", "relationships", min(fall / margin, 1), True, message)


def capture_profile(db: Database, definition: Definition) -> tuple[GraphProfile, bytes]:
    """Return the profile of the graph as it is now, and its known links."""
    profile, samples = _sample_profile(db, definition)
    return profile, capture_known_links(LiveGraph(db, definition), samples)


def check_drift(db: Database, embedding: EmbeddingRecord, version: int) -> DriftCheck:
    """Sample the graph for `version`. If it has no profile, the present graph stands in for one.

    Raises:
        NotFoundError: If the model does not exist.
        InputError: If it has no profile, and is damaged.
    """
    state = catalog.get_drift_state(db, embedding, version)
    if state.profile:
        profile = msgspec.json.decode(state.profile, type=GraphProfile)
        samples = [
            sample_label(db, profile.definition, index, _SAMPLE_SIZE, label.extent)
            for index, label in enumerate(profile.labels)
        ]
    else:
        profile, samples = _sample_profile(db, read_model_definition(db, embedding, version))
        profile = msgspec.structs.replace(profile, is_from_training=False)
    return DriftCheck(
        profile,
        bool(state.profile),
        samples,
        msgspec.json.decode(state.new_link_score or "null", type=NewLinkScore | None),
        re.compile(PropertyNames.get_pattern(*catalog.list_names(db))),
    )


def _sample_profile(db: Database, definition: Definition) -> tuple[GraphProfile, list[LabelSample]]:
    samples = [
        sample_label(db, definition, index, _REFERENCE_SAMPLE_SIZE)
        for index in range(len(definition.labels))
    ]
    labels = [
        build_label_profile(label.inputs, sample)
        for label, sample in zip(definition.labels, samples, strict=True)
    ]
    return GraphProfile(definition, labels), samples
