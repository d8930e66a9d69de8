"""Infer a property's type and format from a sample of its values, and whether it is useful."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from math import isfinite
from typing import Any

import msgspec
import numpy as np
lazy from neo4j.spatial import CartesianPoint, WGS84Point
lazy from neo4j.time import Date, DateTime, Duration, Time
lazy from neo4j.vector import Vector

from hopvec.definition import Feature, FeatureType
from hopvec.features import parsing
from hopvec.features.bookkeeping import detect_bookkeeping
from hopvec.features.encoders.base import HASH_EMBEDDING_DIM
from hopvec.features.encoders.numerical import MAX_LIST_LENGTH, find_most_common_length
from hopvec.features.formats.base import InferredFormat, format_examples
from hopvec.features.formats.dates import find_epoch_unit, infer_date_format
from hopvec.features.formats.lists import infer_list_format, parse_list
from hopvec.features.formats.numbers import infer_number_format
from hopvec.features.formats.reader import find_unreadable_values, parse_scalars
from hopvec.features.pii import detect_pii_by_name, detect_pii_by_values, split_identifier
from hopvec.features.text import TEXT_PREFIX_LENGTH, tokenize_text

_MIN_MATCH_FRACTION = 0.9  # of the values must fit a type; the others become missing values
_MIN_REPEATED_FRACTION = 0.2  # of the values must recur for categories to relate any nodes
_MIN_SAMPLE_SIZE = 20
_MAX_LOW_CARDINALITY = 50
_MIN_REPORTED_MISSING_FRACTION = 0.01
_MIN_MIXED_FRACTION = 0.2  # of the values fit a type, for a column to be reported as mixed
# Numbers
_MAX_DIGIT_CODE_FRACTION = 0.02
_MAX_ROW_NUMBER_RANGE_RATIO = 1.1  # of the range to the number of distinct values
# Lists
_MAX_ID_LIST_LENGTH = 50
_MIN_EQUAL_LENGTH_FRACTION = 0.6
_MAX_ITEM_WORD_COUNT = 3
# Text
_MIN_PHRASE_WORD_COUNT = 1.8  # on average
_MIN_SENTENCE_WORD_COUNT = 4  # on average
_MIN_SHARED_WORD_FRACTION = 0.4
_MAX_CODE_LENGTH = 3  # of each part, as in "US-TX"
_MAX_STRING_LENGTH = 60  # on average
_MIN_UNIQUE_SPELLING_FRACTION = 0.5  # of the distinct values of a string

_BUILTIN_STORAGE_TYPES: dict[type, str] = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "list",
    np.ndarray: "list",
    bytes: "binary",
}
_IDENTIFIER_SUFFIXES = {"id", "ids", "uid", "uuid", "guid", "key", "code", "sku", "isbn", "ean"}
_IDENTIFIER_SUFFIXES |= {"zip", "zipcode", "postcode", "hash"}
_TIME_NAME_WORDS = {"time", "timestamp", "date", "datetime", "ts", "at", "epoch"}
_DIGIT_CODE_PATTERN = re.compile(r"0\d+|\+\d{7,}")
_GROUPED_CODE_PATTERN = re.compile(
    r"\d{3}([ .])\d{3}\1\d{3}|(?:(?:2[0-5]\d|1?\d?\d)\.){3}(?:2[0-5]\d|1?\d?\d)"
)
_TIME_PATTERN = re.compile(r"\d\d:\d\d")


@dataclass(frozen=True)
class _InferredType:
    type: FeatureType | None
    reason: str
    is_useful: bool = True
    format: InferredFormat | None = None

    def build_feature(self, property_name: str) -> Feature:
        text_format = self.format or InferredFormat(None, "")
        return Feature(
            property_name,
            self.type,
            on=self.type is not None and self.is_useful,
            format=text_format.format,
            units=text_format.units,
            why=self.reason + text_format.description * self.is_useful,
        )

    def parse_values(self, values: Sequence[Any]) -> list[float]:
        """Return the finite results of `parse_scalars`."""
        return list(filter(isfinite, parse_scalars(self.build_feature(""), values) or ()))


_STRING_TYPE = _InferredType("string", "a short text, compared by its characters")


def infer_feature(
    property_name: str, values: Sequence[Any], *, is_requested: bool = False, label: str = ""
) -> Feature:
    """Return the feature for a property: its type, whether it is on, and the reason.

    The result does not depend on the order of `values`.

    Args:
        values: The property's value on each sampled node of one label, or None if it is absent.
        is_requested: Turn the feature on if any type can parse it, even if it is not useful.
        label: Distinguishes a person's `name` from a product's.
    """
    present_values = [value for value in values if not parsing.is_missing(value)]
    if not present_values:
        return Feature(property_name, on=False, why="no values")
    inferred = _infer_type(present_values, split_identifier(property_name))
    if inferred.type:
        inferred = _apply_exclusions(inferred, property_name, label, present_values)
    if inferred.type and (reason := _detect_uninformative(present_values, len(values))):
        inferred = replace(inferred, reason=reason, is_useful=False)
    if is_requested and inferred.type and not inferred.is_useful:
        description = inferred.format.description if inferred.format else ""
        reason = f"{inferred.reason}; kept as you asked"
        reason += f", as a {inferred.type}" * (
            inferred.type in ("number", "date") and bool(description)
        )
        inferred = replace(inferred, reason=reason, is_useful=True)
    feature = inferred.build_feature(property_name)
    if not feature.on:
        return feature
    return msgspec.structs.replace(feature, why=feature.why + _describe_missing(feature, values))


def _describe_missing(feature: Feature, values: Sequence[Any]) -> str:
    """Report every value that the encoder will treat as missing."""
    description = ""
    missing_fraction = _compute_fraction(values, parsing.is_missing)
    if missing_fraction >= _MIN_REPORTED_MISSING_FRACTION:
        description += f"; missing on {min(missing_fraction, 0.99):.0%}"
    if unreadable := describe_unreadable(feature, values):
        description += f"; {unreadable}"
    return description


def describe_unreadable(feature: Feature, values: Sequence[Any]) -> str:
    """Return how many of `values` the type and format of `feature` cannot parse, or ""."""
    if not (unreadable := find_unreadable_values(feature, values)):
        return ""
    fraction = max(len(unreadable) / len(values), 0.01)
    examples = format_examples(sorted(set(map(str, unreadable)))[:2])
    return f"{fraction:.0%} cannot be read and count as missing, such as {examples}"


def _apply_exclusions(
    inferred: _InferredType, property_name: str, label: str, values: list[Any]
) -> _InferredType:
    """Mark a private property, or one that is bookkeeping, as not useful."""
    assert inferred.type
    if inferred.type in ("number", "category", "categories", "text", "string"):
        texts = [parsing.parse_category(value) or "" for value in values]
        if reason := detect_pii_by_name(property_name, label, not _has_high_cardinality(texts)):
            if inferred.type == "categories":
                return replace(inferred, reason=reason, is_useful=False)
            return _InferredType("string", reason, is_useful=False)
    first_items = [value[0] if isinstance(value, list) else value for value in values]
    is_numeric = inferred.type in ("number", "numbers") or all(
        _can_parse(parsing.parse_number, item) for item in first_items
    )
    if reason := detect_bookkeeping(property_name, inferred.type, is_numeric):
        return replace(inferred, reason=reason, is_useful=False)
    return inferred


def _detect_uninformative(values: list[Any], node_count: int) -> str | None:
    first_category = parsing.parse_category(values[0])
    if all(parsing.parse_category(value) == first_category for value in values):
        return "always the same"
    if len(values) < min(_MIN_SAMPLE_SIZE, node_count / 100):
        return "missing on almost every node"
    return None


@cache
def _get_storage_type(value_type: type) -> str:
    if value_type in _BUILTIN_STORAGE_TYPES:
        return _BUILTIN_STORAGE_TYPES[value_type]
    driver_storage_types: dict[type, str] = {
        Vector: "list",
        Date: "date",
        DateTime: "date",
        Time: "time",
        Duration: "duration",
        CartesianPoint: "point",
        WGS84Point: "point",
    }
    return driver_storage_types.get(value_type, "binary")


def _infer_type(values: list[Any], name_words: list[str]) -> _InferredType:
    storage_types = list(map(_get_storage_type, map(type, values)))
    match max(sorted(set(storage_types)), key=storage_types.count):
        case "binary":
            return _InferredType(None, "binary data")
        case "list":
            return _infer_list_type(values, infer_list_format(values))
        case "date":
            return _InferredType("date", "a date", format=infer_date_format(values))
        case "time":
            return _InferredType("time", "a time of day")
        case "duration":
            return _InferredType("duration", "a length of time")
        case "point":
            return _InferredType("point", "a location")
    return _infer_scalar_type(values, name_words)


def _infer_scalar_type(values: list[Any], name_words: list[str]) -> _InferredType:
    """Infer the type of numbers, booleans and strings, which graphs often mix in one property."""
    texts = [parsing.parse_category(value) or "" for value in values]
    if all(map(partial(_can_parse, parsing.parse_boolean), values)):
        is_text = 2 * sum(isinstance(value, str) for value in values) > len(values)
        return _InferredType("boolean", "yes or no" + " stored as text" * is_text)
    number_type = _InferredType("number", "a number", format=infer_number_format(values))
    numbers = number_type.parse_values(values)
    is_identifier = name_words[-1] in _IDENTIFIER_SUFFIXES
    date_count = 0
    if len(numbers) < len(values) or (not is_identifier and _are_epochs(values, name_words)):
        date_type = _InferredType("date", "a date", format=infer_date_format(values))
        date_count = len(date_type.parse_values(values))
        has_more_dates = date_count > len(numbers) or _are_epochs(values, name_words)
        if has_more_dates and date_count >= _MIN_MATCH_FRACTION * len(values):
            return date_type
    # A few distinct words among many numbers, such as "none" or "unknown", are missing values.
    unreadable = set(map(str, find_unreadable_values(number_type.build_feature(""), values)))
    is_numeric = len(numbers) >= _MIN_MATCH_FRACTION * len(texts) or (
        len(set(numbers)) > 2 * len(unreadable) and not any(map(_has_digit, unreadable))
    )
    if is_numeric and not _are_grouped_codes(texts):
        is_identifier |= (
            _compute_fraction(texts, _DIGIT_CODE_PATTERN.fullmatch) > _MAX_DIGIT_CODE_FRACTION
        )
        return _infer_number_type(number_type, numbers, texts, is_identifier)
    inferred = _infer_string_type(values, texts)
    is_mixed = _MIN_MIXED_FRACTION <= max(len(numbers), date_count) / len(values) < 1
    if is_mixed and inferred.type in ("category", "string") and _has_high_cardinality(texts):
        partial_type = number_type if len(numbers) >= date_count else date_type
        return replace(inferred, reason=inferred.reason + _describe_mixture(partial_type, values))
    return inferred


def _describe_mixture(partial_type: _InferredType, values: list[Any]) -> str:
    unreadable = set(map(str, find_unreadable_values(partial_type.build_feature(""), values)))
    if not unreadable or not (readable := set(map(str, values)) - unreadable):
        return ""
    example, other_example = (format_examples([min(texts)]) for texts in (readable, unreadable))
    return f"; mixed: {example} is {partial_type.reason}, but {other_example} is not"


def _are_epochs(values: list[Any], name_words: list[str]) -> bool:
    """Detect times since 1970. One unit alone is as likely an amount, unless the name says so."""
    units = list(filter(None, map(find_epoch_unit, values)))
    has_evidence = not _TIME_NAME_WORDS.isdisjoint(name_words) or (
        len(set(units)) > 1 and len(units) >= _MIN_SAMPLE_SIZE
    )
    nonzero_count = sum(value not in (0, -1) for value in values)  # both stand for "never"
    return has_evidence and len(units) == nonzero_count >= _MIN_MATCH_FRACTION * len(values)


def _are_grouped_codes(texts: list[str]) -> bool:
    """Detect IP addresses, and phone numbers such as "612 345 678". Amounts vary in length."""
    return all(map(_GROUPED_CODE_PATTERN.fullmatch, texts))


def _infer_number_type(
    number_type: _InferredType, numbers: list[float], texts: list[str], is_identifier: bool
) -> _InferredType:
    if all(number.is_integer() for number in numbers):
        if is_identifier:
            return _infer_category_type(texts)
        distinct_count = len(set(numbers))
        is_dense = max(numbers) - min(numbers) < _MAX_ROW_NUMBER_RANGE_RATIO * distinct_count
        if distinct_count == len(numbers) >= _MIN_SAMPLE_SIZE and is_dense:
            return replace(number_type, reason="a row number", is_useful=False)
    return number_type


def _infer_string_type(values: list[Any], texts: list[str]) -> _InferredType:
    time_fraction = min(
        _compute_fraction(texts, _TIME_PATTERN.match),
        _compute_fraction(values, partial(_can_parse, parsing.parse_time)),
    )
    if time_fraction >= _MIN_MATCH_FRACTION:
        return _InferredType("time", "a time of day stored as text")
    if _has_high_cardinality(texts) and (
        pii_description := detect_pii_by_values(texts, _MIN_MATCH_FRACTION)
    ):
        return _InferredType("string", pii_description, is_useful=False)
    if list_format := infer_list_format(values):
        list_type = _infer_list_type(values, list_format)
        if list_type.type != "text":
            return list_type
    return _infer_text_type([text[:TEXT_PREFIX_LENGTH] for text in texts])


def _infer_text_type(texts: list[str]) -> _InferredType:
    category_type = _infer_category_type(texts)
    if not _has_high_cardinality(texts):
        return category_type
    distinct_texts = list(set(texts))
    word_lists = [
        [word for word in tokenize_text(text) if not _has_digit(word)] for text in distinct_texts
    ]
    phrase_fraction = _compute_fraction(
        distinct_texts, lambda text: " " in text or not text.isascii()
    )
    mean_word_count = sum(map(len, word_lists)) / len(word_lists)
    are_phrases = phrase_fraction >= 0.5 and mean_word_count >= _MIN_PHRASE_WORD_COUNT
    are_sentences = mean_word_count >= _MIN_SENTENCE_WORD_COUNT
    is_short = sum(map(len, distinct_texts)) <= _MAX_STRING_LENGTH * len(distinct_texts)
    if category_type.is_useful and not (are_phrases and are_sentences):
        return _STRING_TYPE if is_short and _has_many_spellings(texts) else category_type
    if not are_phrases:
        return category_type
    # A word on nearly every node, as in "Customer 17", relates no more nodes than a unique word.
    document_counts = Counter(chain.from_iterable(map(set, word_lists)))
    stop_word_count = _MIN_MATCH_FRACTION * len(word_lists)
    shared_count = sum(count for count in document_counts.values() if 1 < count < stop_word_count)
    if are_sentences:
        return _InferredType("text", "text, compared by its words")
    if shared_count >= _MIN_SHARED_WORD_FRACTION * document_counts.total():
        return _STRING_TYPE
    return _InferredType("string", "names with few words in common", is_useful=False)


def _has_many_spellings(texts: list[str]) -> bool:
    """Detect an open set of names, in which a value that occurs once may be a misspelling."""
    counts = Counter(map(parsing.fold_case, texts))
    unique_fraction = _compute_fraction(list(counts.values()), lambda count: count == 1)
    return (
        len(counts) > HASH_EMBEDDING_DIM
        and unique_fraction >= _MIN_UNIQUE_SPELLING_FRACTION
        and _compute_fraction(list(counts), _is_code) < 0.5
    )


def _infer_category_type(texts: list[str]) -> _InferredType:
    counts = Counter(map(parsing.fold_case, texts))
    if _compute_repeated_fraction(counts) >= _MIN_REPEATED_FRACTION:
        return _InferredType("category", f"a category with {len(counts):,} values")
    qualifier = "" if len(counts) == len(texts) else "almost "
    reason = f"different on {qualifier}every node, like an ID"
    return _InferredType("string", reason, is_useful=False)


def _infer_list_type(values: list[Any], list_format: InferredFormat | None) -> _InferredType:
    if list_format and list_format.format:
        values = [parse_list(value, list_format.format) for value in values]
    inferred = _infer_parsed_list_type(values)
    has_format = inferred.type in ("categories", "numbers")
    return replace(inferred, format=list_format) if has_format else inferred


def _infer_parsed_list_type(values: list[Any]) -> _InferredType:
    number_lists = list(filter(None, map(parsing.parse_numbers, values)))
    if _compute_fraction(number_lists, lambda numbers: any(map(isfinite, numbers))) < 0.5:
        return _infer_item_type(values)
    length, count = find_most_common_length(number_lists)
    if length > MAX_LIST_LENGTH:
        return _InferredType(None, f"lists longer than the limit of {MAX_LIST_LENGTH:,} numbers")
    are_integers = all(number % 1 == 0 for numbers in number_lists for number in numbers)
    # Integer lists of many lengths are sets of ids. In other lists, a rare length is an error.
    may_be_ids = are_integers and length <= _MAX_ID_LIST_LENGTH
    min_fraction = _MIN_MATCH_FRACTION if may_be_ids else _MIN_EQUAL_LENGTH_FRACTION
    if count >= min_fraction * len(number_lists):
        return _InferredType("numbers", f"a list of {length:,} number{'s' * (length > 1)}")
    if are_integers:
        return _infer_item_type(values)
    return _InferredType("numbers", "lists of numbers of many different lengths", is_useful=False)


def _infer_item_type(values: list[Any]) -> _InferredType:
    """Infer the type of lists that are not numeric vectors."""
    counts = Counter(
        map(parsing.fold_case, chain.from_iterable(map(parsing.parse_categories, values)))
    )
    if _compute_fraction(list(counts), lambda item: not _is_short_item(item)) >= 0.5:
        return _InferredType("text", "a list of texts, compared by their words")
    if _compute_repeated_fraction(counts) >= _MIN_REPEATED_FRACTION:
        return _InferredType("categories", f"a list of categories with {len(counts):,} values")
    return _InferredType("categories", "lists with few items in common", is_useful=False)


def _has_high_cardinality(texts: list[str]) -> bool:
    """Return False for a few frequent values, which are categories whatever their content."""
    return len(set(texts)) > min(_MAX_LOW_CARDINALITY, len(texts) / 2)


def _compute_repeated_fraction(counts: Counter[str]) -> float:
    """Return the fraction of occurrences whose value occurs more than once."""
    return sum(count for count in counts.values() if count > 1) / max(counts.total(), 1)


def _is_short_item(item: str) -> bool:
    return item.count(" ") < _MAX_ITEM_WORD_COUNT


def _is_code(text: str) -> bool:
    return _has_digit(text) or max(map(len, tokenize_text(text)), default=0) <= _MAX_CODE_LENGTH


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def _can_parse(parse_value: Callable[[Any], float], value: Any) -> bool:
    return isfinite(parse_value(value))


def _compute_fraction(values: Sequence[Any], predicate: Callable[[Any], object]) -> float:
    """Return the fraction of `values` that satisfy `predicate`, or 0 if there are none."""
    return sum(map(bool, map(predicate, values))) / max(len(values), 1)
