"""Length limits and tokenization for free text."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from hopvec.features.encoders.base import EncodingErrors
from hopvec.features.parsing import parse_text

TEXT_PREFIX_LENGTH = 10_000  # characters; the rest of a text is ignored
MAX_TEXT_LENGTH = 1_000_000  # the prefix of a longer text would not represent it

# Thai, Japanese and Chinese have no spaces between words, so each character is a token.
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_INDIC_SCRIPTS = "\u0900-\u0963\u0966-\u0dff"  # `\w` does not match their vowel signs
_TOKEN_PATTERN = re.compile(
    f"[{_UNSPACED_SCRIPTS}]|[{_INDIC_SCRIPTS}]+|[^\\W_{_UNSPACED_SCRIPTS}]+"
)


def tokenize_text(text: str) -> list[str]:
    """Return the normalized, case-folded words in the first TEXT_PREFIX_LENGTH characters."""
    normalized_text = unicodedata.normalize("NFKC", text[:TEXT_PREFIX_LENGTH]).casefold()
    return _TOKEN_PATTERN.findall(normalized_text)


def parse_texts(values: Sequence[Any]) -> tuple[list[str], EncodingErrors]:
    """Return the text of each value, and an error for each that exceeds MAX_TEXT_LENGTH.

    The text is empty for a missing value, and for a value with an error.
    """
    texts = [parse_text(value) or "" for value in values]
    errors: EncodingErrors = {}
    for row, text in enumerate(texts):
        if len(text) > MAX_TEXT_LENGTH:
            errors[row] = f"has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}"
            texts[row] = ""
    return texts, errors
