"""Which properties count, and how much: bookkeeping, private data, content and redundancy."""

import numpy as np
import pytest

from hopvec.definition import Feature
from hopvec.features.pipeline import FeatureEncoder
from hopvec.features.type_inference import infer_feature
from tests.unit.features.support import make_definition, make_nodes

RNG = np.random.default_rng(0)
NUMBERS = RNG.integers(500, size=200).tolist()
DATES = [f"20{10 + number % 15}-03-{10 + number % 19}" for number in NUMBERS]
WORDS = [f"{first}{second}ara" for first in "BCDFGHKLMN" for second in "aeiou"]


@pytest.mark.parametrize(
    ("names", "values", "expected_reason"),
    [
        (
            "updatedAt created_at last_modified dateCreated lastLogin LAST_SEEN_AT ingestedOn",
            DATES,
            "an audit timestamp",
        ),
        (
            "updatedAt mtime _lastUpdated",
            [1_700_000_000 + number for number in NUMBERS],
            "an audit timestamp",
        ),
        ("createdBy last_modified_by", WORDS[:5] * 9, "an audit field"),
        (
            "views viewCount page_views numClicks total_downloads login_count version",
            NUMBERS,
            "a counter",
        ),
        (
            "pagerank pageRank louvainId communityId betweenness wcc_id out_degree",
            NUMBERS,
            "the result of a graph",
        ),
        (
            "fastrp_embedding fastRP node2vec graphSageEmbedding",
            RNG.normal(size=(50, 16)).tolist(),
            "the result of a graph",
        ),
        (
            "given_name givenName surname middle_name fname customerName NAME_LAST",
            WORDS[:9] * 9,
            "people's names",
        ),
        (
            "soc_sec_id ssn socialSecurityNumber national_id taxId drivers_license_no",
            NUMBERS,
            "personal numbers",
        ),
        (
            "address_1 streetAddress",
            [f"{number} High Street" for number in NUMBERS],
            "postal addresses",
        ),
    ],
)
def test_property_is_dropped_by_name_unless_requested(names, values, expected_reason):
    for name in names.split():
        feature = infer_feature(name, values)
        assert not feature.on and feature.why.startswith(expected_reason), (name, feature.why)
        assert infer_feature(name, values, is_requested=True).on


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("released founded birthDate orderDate", DATES),
        ("employee_count rank reviews age bedrooms rating", NUMBERS),
        ("community degree view brand_name version mobile", WORDS[:5] * 9),
    ],
)
def test_descriptive_property_with_similar_name_is_kept(names, values):
    assert [name for name in names.split() if not infer_feature(name, values).on] == []


def compute_block_variances(**columns):
    features = [infer_feature(name, values) for name, values in columns.items()]
    nodes = make_nodes(list(zip(*columns.values(), strict=True)))
    encoder = FeatureEncoder.fit(make_definition(*features), nodes)
    variances = np.bincount(encoder.column_blocks, encoder.encode(nodes).x.var(axis=0))
    return dict(zip(columns, variances, strict=True))


def test_text_and_vector_outweigh_a_number():
    variances = compute_block_variances(
        size=NUMBERS,
        vector=RNG.normal(size=(200, 64)).tolist(),
        summary=[" ".join(RNG.choice(WORDS, 12)) for _ in NUMBERS],
    )
    assert min(variances["vector"], variances["summary"]) > 8 * variances["size"]


def test_redundant_properties_count_once():
    variances = compute_block_variances(
        price=NUMBERS,
        cents=[100 * number for number in NUMBERS],
        bracket=[number // 50 for number in NUMBERS],
        height=RNG.uniform(size=200).tolist(),
    )
    height_variance = variances.pop("height")
    assert sum(variances.values()) == pytest.approx(height_variance, rel=0.1)


def test_weight_multiplies_variance():
    definition = make_definition(Feature("a", "number"), Feature("b", "number", weight=4))
    nodes = make_nodes(RNG.uniform(size=(300, 2)).tolist())
    variances = FeatureEncoder.fit(definition, nodes).encode(nodes).x.var(axis=0)
    assert variances[2:].sum() == pytest.approx(4 * variances[:2].sum(), rel=0.05)
