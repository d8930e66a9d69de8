"""Detect personally identifiable information and secrets, by property name and by value.

One rule applies: a property is private if it names a person, gives a way to contact one, is a
number that is issued to one, or is a secret. What only describes a person, such as an age, is not.
"""

import re
from collections.abc import Sequence

from hopvec.features.text import TEXT_PREFIX_LENGTH

_IDENTIFIER_WORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])s?|[A-Z]?[a-z]+")
_PERSON_NOUNS = (
    "person|people|user|customer|client|employee|author|actor|director|patient|student|member|"
    "contact|owner|manager|passenger|driver|teacher|doctor|player|candidate|individual|holder"
)
# Each pattern matches the last words of a property's name, joined and in lowercase.
_NAME_PATTERNS = {
    "people's names": (
        "(?:given|first|middle|last|family|maiden|full|fore|sur|nick|birth|legal|screen|[fl]|"
        f"{_PERSON_NOUNS})name|name(?:given|first|middle|last|family)"
    ),
    "phone numbers": "(?:tele|cell)?phone|tel|mobile|fax|msisdn",
    "email addresses": "email(?:address)?",
    "IP addresses": "ip(?:v?address|addr)",
    "postal addresses": "(?:street)?(?:address|addr)(?:line)?|street(?:name)?",
    "personal numbers": (
        "ssn|sin|nino|nhs|tin|socsec|social(?:security|insurance)|national(?:id|insurance|identity)|"
        "tax(?:payer)?id|passport|(?:drivers?|driving)licen[cs]e|idcard|identitycard|aadhaa?r|cpf|"
        "medicalrecord|mrn|iban|(?:credit|debit)card|(?:card|account)(?:number|no)|bankaccount"
    ),
    "secrets": (
        "password|passwd|pwd|passphrase|secret|salt|credential|cvv|"
        "(?:api|secret|private|access)key|(?:access|refresh|api|auth|reset|session)token"
    ),
}
_COMPILED_NAME_PATTERNS = {
    description: re.compile(f"(?:{pattern})(?:number|num|no|nr|id|hash)?(?:e?s)?")
    for description, pattern in _NAME_PATTERNS.items()
}
# These have other meanings too, as in `mobile: "iOS"` or `salt: 1.5`.
_AMBIGUOUS_LAST_WORDS = {"mobile", "phone", "tel", "fax", "email", "salt", "secret"}
_AMBIGUOUS_LAST_WORDS |= {"sin", "tin", "street", "address", "card", "passport", "license"}
_PERSON_LABEL_PATTERN = re.compile(f"(?:{_PERSON_NOUNS})s?")
_VALUE_PATTERNS = {
    "email addresses": re.compile(r"[^@\s]+@[^@\s]+\.\w+"),
    "web addresses": re.compile(r"(?:\w+://|www\.)\S+"),
    "IP addresses": re.compile(r"\d{1,3}(?:\.\d{1,3}){3}"),
    "phone numbers": re.compile(
        r"(?=(?:\D*\d){7})(?:\+\d{7,15}|\+?\(?\d+(?:[ ().-]{1,3}\d+)+)(?: ?(?:x|ext\.?) ?\d+)?"
    ),
    "encoded data": re.compile(r"(?:data:\S+,)?[\w+/=\r\n-]{100,}", re.ASCII),
}


def split_identifier(identifier: str) -> list[str]:
    """Return the lowercase words: ["home", "phone"] for `homePhone_2`, and [""] for no word."""
    return [word.lower() for word in _IDENTIFIER_WORD_PATTERN.findall(identifier)] or [""]


def detect_pii_by_name(property_name: str, label: str, has_few_values: bool = False) -> str | None:
    """Return the private data that `property_name` denotes, such as "secrets", or None.

    Args:
        label: Distinguishes a person's `name` from a product's.
        has_few_values: A few frequent values show that an ambiguous name has its other meaning.
    """
    words = split_identifier(property_name)
    is_person = _PERSON_LABEL_PATTERN.fullmatch(split_identifier(label)[-1])
    if is_person and words in (["name"], ["display", "name"]):
        return "people's names"
    for start in range(len(words)):
        for description, pattern in _COMPILED_NAME_PATTERNS.items():
            if pattern.fullmatch("".join(words[start:])):
                is_ambiguous = words[-1] in _AMBIGUOUS_LAST_WORDS
                return None if is_ambiguous and has_few_values else description
    return None


def detect_pii_by_values(texts: Sequence[str], min_fraction: float) -> str | None:
    """Return the private data whose pattern matches at least `min_fraction` of `texts`, or None."""
    for description, pattern in _VALUE_PATTERNS.items():
        match_count = sum(bool(pattern.fullmatch(text[:TEXT_PREFIX_LENGTH])) for text in texts)
        if match_count and match_count >= min_fraction * len(texts):
            return description
    return None
