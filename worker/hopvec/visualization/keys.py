"""Hide keys that look personal, by their label, their property name and their values.

Ambiguous keys count as personal, unless the label or the key's name denotes something public.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hopvec.definition import Label
from hopvec.features.pii import detect_pii_by_name, split_identifier


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PERSON_NOUNS = _split_words(
    "person people user customer client employee staff worker manager author actor director member "
    "student teacher doctor physician nurse contact owner holder cardholder buyer seller "
    "subscriber guest passenger driver player friend follower citizen resident voter candidate "
    "applicant suspect officer donor sender recipient researcher individual profile human child"
)
# Even a serial number identifies one of these outside the database.
_ACCOUNT_NOUNS = _split_words(
    "account acct card wallet patient taxpayer policy loan licence license passport"
)
_PUBLIC_NOUNS = _split_words(
    "product item sku part brand category genre tag topic movie film book paper article song track "
    "album game document chunk page concept synset word airport airline station city town country "
    "continent region company gene protein drug disease package repository"
)
_PUBLIC_KEY_NOUNS = _split_words("sku isbn issn ean upc gtin asin doi iata icao title")
_PERSONAL_NOUNS = _split_words(
    "email mail phone address ip username login handle nickname token session cookie ssn nino nin "
    "nhs mrn tin cpf aadhaar national tax iban"
)
_IDENTIFIER_SUFFIXES = _split_words("id uid uuid guid key code no nr num number ref hash")

# Searched for anywhere in any key.
_PERSONAL_PATTERNS = {
    "email addresses": re.compile(r"@\w"),
    "phone numbers": re.compile(r"(?<!\w)\+\d(?:[ ().-]{0,2}\d){6}|\(\d{3}\) ?\d{3}[ .-]\d{4}"),
    "national numbers": re.compile(r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])"),
    "tokens": re.compile(r"\beyJ[\w-]{10}|\b(?:sk|pk|tok|token|ghp|xox[a-z])[_-][\w-]{8}"),
}
# Searched for in the keys of labels that are not public: product ids and titles match them too.
_AMBIGUOUS_PATTERNS = {
    "network addresses": re.compile(
        r"\w://|\bwww\.|\b\d{1,3}(?:\.\d{1,3}){3}\b|(?:[0-9a-f]{0,4}:){3}", re.IGNORECASE
    ),
    "tokens": re.compile(r"^(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{20,}$|[A-Za-z0-9]{24}"),
    "phone, account or national numbers": re.compile(
        r"\d(?:[ ()./-]{0,2}\d){8}|\b\d{3}[ .-]\d{4}\b|\b[A-Z]{2}(?: ?\d\d){3} ?[A-D]\b"
        r"|\b[A-Z]{2}\d\d(?: ?[A-Z0-9]){11}|\b\d{8}-?[A-Z]\b"
    ),
    # Two words in a row, a name such as O'Neil, or a script without capitals.
    "names or addresses": re.compile(
        r"[^\W\d_][ ,._]+[^\W\d_]{2}|[^\W\d_] [OD]['\u2019]|[\u0590-\u1cff\u3040-\ud7af]{2}"
    ),
}
_ISO_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?")
_SERIAL_NUMBER = re.compile(r"(\D*)\d{1,6}")


@dataclass(frozen=True)
class KeyVisibility:
    """Whether the page shows one label's keys. `--json` prints these fields."""

    label: str
    property: str | None  # None means the element id
    hidden_as: str | None  # what a hidden key appears to hold; None if the key is on the page


def hide_personal_keys(
    labels: Sequence[Label], keys: Sequence[str], requested_names: Collection[str] | None
) -> tuple[list[str], list[KeyVisibility]]:
    """Return the key to display for each node, and the visibility of each label's key.

    Hidden keys become the label and a sequence number, which does not depend on the key.

    Args:
        labels: Each node's label.
        keys: Each node's key.
        requested_names: The properties that must not be hidden, or None for all.
    """
    rows_by_label: defaultdict[Label, list[int]] = defaultdict(list)
    for row, label in enumerate(labels):
        rows_by_label[label].append(row)
    displayed_keys, visibilities = list(keys), []
    for label, rows in rows_by_label.items():
        hidden_as = None
        if requested_names is not None and not set(label.key_properties) <= set(requested_names):
            hidden_as = classify_personal_key(label, [keys[row] for row in rows])
        if hidden_as:
            for sequence_number, row in enumerate(rows, start=1):
                displayed_keys[row] = f"{label.name} #{sequence_number}"
        visibilities.append(
            KeyVisibility(label.name, label.key_name if label.key else None, hidden_as)
        )
    return displayed_keys, visibilities


def classify_personal_key(label: Label, keys: Sequence[str]) -> str | None:
    """Return what the key of `label` appears to hold, such as "email addresses", or None.

    Args:
        label: A label without a key property uses element ids, which are never personal.
        keys: The key values of the label's sampled nodes. One personal value is enough.
    """
    if label.key is None:
        return None
    if not isinstance(label.key, str):  # any part may be personal
        parts = zip(*map(_split_composite_key, keys), strict=False)
        part_labels = (Label(label.name, key) for key in label.key)
        return next(
            filter(None, map(classify_personal_key, part_labels, parts, strict=False)), None
        )
    for description, pattern in _PERSONAL_PATTERNS.items():
        if any(map(pattern.search, keys)):
            return description
    if name_description := detect_pii_by_name(label.key, label.name):
        return name_description
    label_noun, key_noun = _get_head_noun(label.name), _get_head_noun(label.key)
    nouns = {label_noun, key_noun}
    if nouns & _PERSONAL_NOUNS or detect_pii_by_name(label.name, ""):
        return "personal identifiers"
    if nouns & _ACCOUNT_NOUNS:
        return "account numbers"
    if nouns & _PERSON_NOUNS or _PERSON_NOUNS.intersection(split_identifier(label.key)):
        return None if _are_serial_numbers(keys) else "personal identifiers"
    if nouns & _PUBLIC_NOUNS or key_noun in _PUBLIC_KEY_NOUNS:
        return None
    if key_noun.endswith("name") and not _are_serial_numbers(keys):
        return "people's names"
    ambiguous_keys = [key for key in keys if not _ISO_TIMESTAMP.fullmatch(key)]
    for description, pattern in _AMBIGUOUS_PATTERNS.items():
        if any(map(pattern.search, ambiguous_keys)):
            return description
    return None


def _split_composite_key(key: str) -> list[str]:
    return re.split(r"(?<!\\),", key)


def _get_head_noun(identifier: str) -> str:
    """Return the singular noun that `identifier` denotes: "account" for `bankAccountsId`."""
    words = [word for word in split_identifier(identifier) if word not in _IDENTIFIER_SUFFIXES] or [
        ""
    ]
    known_nouns = _PERSON_NOUNS | _ACCOUNT_NOUNS | _PERSONAL_NOUNS | _PUBLIC_NOUNS
    candidates = [words[-1].removesuffix(suffix) for suffix in ("", "s", "es", "id", "number")]
    return next((noun for noun in candidates if noun in known_nouns), words[-1])


def _are_serial_numbers(keys: Sequence[str]) -> bool:
    """Return whether all `keys` are short numbers after one shared prefix, like `u1` and `u2`."""
    prefixes = {match[1] if (match := _SERIAL_NUMBER.fullmatch(key)) else None for key in keys}
    if len(keys) == 1:  # one key does not show that its prefix is shared
        return prefixes == {""}
    return len(prefixes) == 1 and None not in prefixes
