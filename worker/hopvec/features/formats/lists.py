"""Lists stored as text: in brackets, as JSON, Python and PostgreSQL write them, or joined."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec

from hopvec.definition import BRACKETED_LIST
from hopvec.features.formats.base import InferredFormat
from hopvec.features.parsing import parse_categories

_CLOSING_BRACKETS = {"[": "]", "{": "}", "(": ")"}
_ITEM_PATTERN = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|([^,\s][^,]*)""", re.DOTALL)
_ESCAPE_PATTERN = re.compile(r"\\(.)", re.DOTALL)
_SPACED_NUMBERS_PATTERN = re.compile(r"[-+.\deE\s]+")  # as NumPy prints an array
_TAG_PATTERN = re.compile(r"(?<=.)(?:<SEP>|\[SEP\]|<\|>|<br ?/?>)(?=.)", re.IGNORECASE)
# These rarely occur within one value, so a few values suffice as evidence.
_DISTINCTIVE_SEPARATORS = ["|||", "||", "|", "\x1f", "\t"]
_COMMON_SEPARATORS = [";", ",", "\n", "::", " / ", "/", " + ", " · "]
_MIN_BRACKETED_FRACTION = 0.3
_MIN_DELIMITED_FRACTION = 0.1
_MIN_MEAN_ITEM_COUNT = 1.2
_MIN_NUMBER_COUNT = 2


def parse_list(value: Any, list_format: str) -> Any:
    """Return the items of a text. Any other value is returned unchanged.

    Args:
        list_format: `BRACKETED_LIST`, or the separator between "a" and "b". Brackets are
            recognized in both cases.
    """
    if not isinstance(value, str):
        return value
    text = value.strip()
    if _is_bracketed(text):
        return _parse_bracketed(text)
    return (
        parse_categories(text) if list_format == BRACKETED_LIST else text.split(list_format[1:-1])
    )


def infer_list_format(values: Sequence[Any]) -> InferredFormat | None:
    """Return the format in which the texts among `values` are lists, or None if they are not."""
    texts = sorted(value.strip() for value in values if isinstance(value, str))
    if not texts:
        return None
    if sum(map(_is_bracketed, texts)) >= _MIN_BRACKETED_FRACTION * len(texts):
        return _describe_format(BRACKETED_LIST)
    tags = [match[0] for match in map(_TAG_PATTERN.search, texts) if match]
    for separator in [*tags[:1], *_DISTINCTIVE_SEPARATORS]:
        if sum(separator in text for text in texts) >= _MIN_DELIMITED_FRACTION * len(texts):
            return _describe_format(f"a{separator}b")
    for separator in _COMMON_SEPARATORS:
        if _is_list_separator(texts, separator):
            return _describe_format(f"a{separator}b")
    # Each of these separators may be the choice of one of several writers.
    item_lists = list(map(parse_categories, texts))
    return InferredFormat(None, ", stored as text") if _do_items_recur(texts, item_lists) else None


def _describe_format(list_format: str) -> InferredFormat:
    return InferredFormat(list_format, f", stored as text in the format {list_format!r}")


def _is_bracketed(text: str) -> bool:
    return len(text) > 1 and _CLOSING_BRACKETS.get(text[0]) == text[-1]


def _parse_bracketed(text: str) -> list[Any]:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=list[str | float | bool | None])
    content = text[1:-1]
    if _SPACED_NUMBERS_PATTERN.fullmatch(content):
        return content.split()
    return [
        _ESCAPE_PATTERN.sub(r"\1", quoted[1:-1]) if quoted else bare.strip()
        for quoted, bare in _ITEM_PATTERN.findall(content)
    ]


def _is_list_separator(texts: list[str], separator: str) -> bool:
    item_lists = [[item.strip() for item in text.split(separator)] for text in texts]
    if all(
        len(items) >= _MIN_NUMBER_COUNT
        and all(map(_SPACED_NUMBERS_PATTERN.fullmatch, items))
        and any("." in item for item in items)
        for items in item_lists
    ):
        return True
    other_separators = {";", ","} - {separator}
    is_only_separator = not any(
        other in text and separator not in text for text in texts for other in other_separators
    )
    return is_only_separator and _do_items_recur(texts, item_lists)


def _do_items_recur(texts: list[str], item_lists: list[list[str]]) -> bool:
    """Prose has commas too, but splitting it does not reduce the number of distinct values."""
    items = list(chain.from_iterable(item_lists))
    return len(items) > _MIN_MEAN_ITEM_COUNT * len(texts) and len(set(items)) < len(set(texts)) / 2
