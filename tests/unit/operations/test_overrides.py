"""`retrain` infers again, and keeps what the user changed."""

from msgspec.structs import replace

from hopvec.definition import DECIMAL_COMMA, Feature
from hopvec.operations.overrides import merge_overrides
from tests.unit.features.support import make_definition

PRICE, COLOR = Feature("price", "number", why="a number"), Feature("color", "category")
VIEWS, COST = Feature("views", "number", on=False, why="a counter"), Feature("cost", "number")
TEXT_PRICE = replace(PRICE, format=DECIMAL_COMMA, why="a number stored as text")


def merge_features(current, previous, inferred, **fields):
    definition = replace(make_definition(*current), **fields)
    previous_definition = None if previous is None else make_definition(*previous)
    merged = merge_overrides(definition, previous_definition, make_definition(*inferred))
    return list(merged.labels[0].features)


def test_unedited_features_follow_the_graph():
    assert merge_features([PRICE, COLOR], [PRICE, COLOR], [TEXT_PRICE, COST]) == [TEXT_PRICE, COST]


def test_edited_fields_are_kept_and_the_others_inferred():
    current = [replace(PRICE, weight=3), replace(VIEWS, on=True)]
    merged = merge_features(current, [PRICE, VIEWS], [TEXT_PRICE, VIEWS])
    assert merged == [replace(TEXT_PRICE, weight=3), current[1]]


def test_edited_type_keeps_its_format():
    current = [replace(PRICE, type="category")]
    assert merge_features(current, [PRICE], [TEXT_PRICE]) == current


def test_removed_or_disabled_feature_stays_out():
    disabled = replace(COLOR, on=False)
    assert merge_features([disabled], [PRICE, COLOR], [PRICE]) == [disabled]


def test_requested_features_admit_no_others():
    assert merge_features([PRICE], [PRICE], [PRICE, COST], other_properties=False) == [PRICE]


def test_format_1_keeps_listed_features_and_adds_new_ones():
    current = [replace(VIEWS, on=True), PRICE]
    assert merge_features(current, None, [VIEWS, COST]) == [current[0], COST]
    not_requested = replace(VIEWS, why="not asked for")
    assert merge_features([not_requested], None, [VIEWS, COST]) == [not_requested]
