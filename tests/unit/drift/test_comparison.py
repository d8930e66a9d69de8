"""Drift findings on generated samples, without a server."""

from datetime import date, timedelta

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopvec.definition import Definition, Feature, Label, Relationship
from hopvec.drift.comparison import LabelComparison
from hopvec.drift.profile import GraphProfile, build_label_profile
from hopvec.store.graph_sample import LabelSample, NodeSummary, SampleExtent

# Each input's type, and its value on node `i`.
INPUTS = {
    "price": ("number", lambda rng, i: rng.lognormal()),
    "serial": ("number", lambda rng, i: 3 * i + rng.normal()),
    "rare": ("number", lambda rng, i: rng.normal() if rng.random() < 0.05 else None),
    "flag": ("boolean", lambda rng, i: bool(rng.random() < 0.2)),
    "day": ("date", lambda rng, i: str(date(2020, 1, 1) + timedelta(i))),
    "batch": ("category", lambda rng, i: f"batch {i // 40}"),
    "brand": ("category", lambda rng, i: f"brand {rng.integers(100)}"),
    "city": ("category", lambda rng, i: f"city {rng.zipf(1.3)}"),
    "tags": ("categories", lambda rng, i: [f"tag {tag}" for tag in rng.integers(12, size=3)]),
    "vector": ("numbers", lambda rng, i: rng.normal(size=8).tolist()),
}
FEATURES = tuple(Feature(name, feature_type) for name, (feature_type, _) in INPUTS.items())
DEFINITION = Definition("shop", (Label("Item", features=FEATURES),), (Relationship("R"),), False)


def draw_sample(seed, count, old_count=None, **changes):
    rng, nodes = np.random.default_rng(seed), []
    for index in range(count):
        values = {name: draw_value(rng, index) for name, (_, draw_value) in INPUTS.items()}
        values |= {name: change(values[name]) for name, change in changes.items()}
        names = [name for name, value in values.items() if value is not None]
        degree = int(rng.poisson(3))
        nodes.append(
            NodeSummary(index, ["Item"], names, list(values.values()), ["R"] * bool(degree), degree)
        )
    new_nodes = nodes[old_count or count :]
    return LabelSample(SampleExtent(count, count, 1, []), nodes, new_nodes, len(new_nodes) / count)


def list_findings(reference, sample):
    profile = GraphProfile(DEFINITION, [build_label_profile(FEATURES, reference)])
    profile = msgspec.json.decode(msgspec.json.encode(profile), type=GraphProfile)
    findings = LabelComparison(profile, 0, sample, lambda _: False).list_findings()
    return {(finding.kind, finding.subject, finding.harmful) for finding in findings}


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([25, 100, 400]), st.sampled_from([1, 1.2, 3]))
def test_steady_growth_is_not_harmful(seed, count, growth):
    findings = list_findings(
        draw_sample(seed, count), draw_sample(seed + 1, int(count * growth), count)
    )
    assert {subject for _, subject, is_harmful in findings if is_harmful} <= (
        {"Item.batch"} if count < 80 else set()
    )


@pytest.mark.parametrize(
    ("name", "change", "expected_kind"),
    [
        ("price", lambda value: None, "missing"),
        ("price", lambda value: 100 * value, "shift"),
        ("rare", lambda value: None, "missing"),
        ("flag", lambda value: not value, "shift"),
        ("day", lambda value: value.replace("-", "/"), "unreadable"),
        ("batch", lambda value: f"old {value}", "unknown_categories"),
        ("brand", lambda value: value.removeprefix("brand "), "unknown_categories"),
        ("city", lambda value: value.removeprefix("city "), "unknown_categories"),
        ("tags", lambda value: ["tag 0"], "shift"),
        ("vector", lambda value: [entry + 2 for entry in value], "shift"),
    ],
)
def test_harmful_change_is_the_only_finding(name, change, expected_kind):
    findings = list_findings(draw_sample(0, 600), draw_sample(1, 500, **{name: change}))
    assert findings == {(expected_kind, f"Item.{name}", True)}
