"""Numbers stored as text, with a decimal mark, grouping marks, a currency or a unit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from math import nan
from typing import Any, NamedTuple

lazy import babel
lazy import babel.numbers
lazy import pint

from hopvec.definition import DECIMAL_COMMA, DECIMAL_POINT
from hopvec.features.formats.base import InferredFormat, format_examples

_LOCALES = {DECIMAL_POINT: "en", DECIMAL_COMMA: "de"}
_OTHER_FORMAT = {DECIMAL_POINT: DECIMAL_COMMA, DECIMAL_COMMA: DECIMAL_POINT}
_MAX_TEXT_LENGTH = 100
_MAX_UNIT_COUNT = 12
_MIN_CONVERTED_FRACTION = 0.9  # of the values that have a unit
_MAGNITUDES = {"k": 1e3, "thousand": 1e3, "b": 1e9, "bn": 1e9, "mrd": 1e9, "billion": 1e9}
_MAGNITUDES |= dict.fromkeys(["m", "mn", "mio", "million"], 1e6)
_CURRENCY_WORDS = {"kr", "rs", "fr", "rp", "zł", "kč", "ft", "euro", "euros", "dollar", "dollars"}

_SYMBOL = r"(?:[A-Z]{0,2}\$|\$[A-Z]{2}|[¢-¥֏؋৳฿\u20a0-\u20c0])"
_AMOUNT_PATTERN = re.compile(
    rf"""
    (?P<sign>[-+]?)\ ?
    (?:(?P<symbol>{_SYMBOL})\ ?|(?P<code>[^\W\d_]{{2,3}})(?:\.?\ |(?=.*\d[.,]\d)))?
    (?P<inner_sign>-?)
    (?P<digits>[.,]?[0-9]+(?:[.,'\ ][0-9]+)*\.?)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?(?:,-)?
    \ ?(?P<unit>(?:°|[^\W\d_])(?:[^\W\d_]|[/.\ ]){{0,15}}[23]?)??\ ?(?P<last_symbol>{_SYMBOL}|%)?
    """,
    re.VERBOSE,
)
_DIGIT_PATTERNS = {
    # The third form of grouping is the Indian one, as in 1,23,456.
    number_format: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,))"
        rf"(?:[{decimal}]\d*)?"
    )
    for number_format, decimal, group in [(DECIMAL_POINT, ".", ","), (DECIMAL_COMMA, ",", ".")]
}
_TYPOGRAPHIC_MARKS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


class _Amount(NamedTuple):
    text: str
    sign: int
    digits: str  # with their marks
    exponent: str
    unit: str  # or a currency code; empty if there is none
    currency_symbol: str
    has_code_prefix: bool

    def matches_format(self, number_format: str) -> bool:
        return bool(_DIGIT_PATTERNS[number_format].fullmatch(self.digits))


def parse_formatted_number(value: Any, number_format: str, units: Mapping[str, float]) -> float:
    """Return the number, or NaN.

    Args:
        number_format: Decides a value such as "1.234". One that is valid only with the other
            decimal mark is read with that mark.
        units: The factor of each unit. A value with any other unit is NaN.
    """
    if isinstance(value, (float, int)):
        return value
    if not isinstance(value, str) or not (amount := _split_amount(value)):
        return nan
    for candidate_format in (number_format, _OTHER_FORMAT[number_format]):
        if amount.matches_format(candidate_format):
            digits = amount.digits.replace(" ", "").replace("'", "") + amount.exponent
            number = float(babel.numbers.parse_decimal(digits, _get_locale(candidate_format)))
            return amount.sign * number * (units.get(amount.unit, nan) if amount.unit else 1)
    return nan


def infer_number_format(values: Sequence[Any]) -> InferredFormat:
    """Return the format that reads the most of the texts among `values` as numbers."""
    texts = sorted(value for value in values if isinstance(value, str))
    amounts = [
        amount
        for amount in map(_split_amount, texts)
        if amount
        and any(map(amount.matches_format, _LOCALES))
        and (not amount.has_code_prefix or _is_currency(amount.unit))
    ]
    if not amounts:
        return InferredFormat(None, "")
    number_format, mark_warning = _infer_decimal_mark(amounts)
    units, unit_warning = _infer_units(amounts)
    description = f" stored as text, in the format {number_format}"
    if units:
        description += f" {'/'.join(units)}"
    warnings = "".join(f"; {warning}" for warning in (mark_warning, unit_warning) if warning)
    return InferredFormat(number_format, description + warnings, tuple(units.items()))


@cache
def _get_locale(number_format: str) -> babel.Locale:
    return babel.Locale(_LOCALES[number_format])


def _split_amount(text: str) -> _Amount | None:
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    normalized = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHIC_MARKS).strip()
    if normalized.startswith("(") and normalized.endswith(")"):  # a negative amount, in accounting
        normalized = f"-{normalized[1:-1]}"
    match = _AMOUNT_PATTERN.fullmatch(normalized)
    if not match or (match["code"] and match["unit"]):
        return None
    return _Amount(
        text,
        -1 if "-" in match["sign"] + match["inner_sign"] else 1,
        match["digits"],
        match["exponent"] or "",
        (match["code"] or match["unit"] or "").strip(" ."),
        match["symbol"] or (match["last_symbol"] or "").strip("%"),
        bool(match["code"]),
    )


def _infer_decimal_mark(amounts: list[_Amount]) -> tuple[str, str]:
    """Return the format, and a warning or ""."""
    point_texts, comma_texts = (
        [amount.text for amount in amounts if not amount.matches_format(other_format)]
        for other_format in (DECIMAL_COMMA, DECIMAL_POINT)
    )
    if point_texts or comma_texts:
        number_format = DECIMAL_COMMA if len(comma_texts) > len(point_texts) else DECIMAL_POINT
        if point_texts and comma_texts:
            examples = format_examples([point_texts[0], comma_texts[0]])
            return number_format, f"mixed decimal marks, such as {examples}"
        return number_format, ""
    # Every mark precedes exactly three digits.
    marked = [amount for amount in amounts if re.search("[.,]", amount.digits)]
    if not marked:
        return DECIMAL_POINT, ""
    # A writer that omits the decimals of 987 would also write 1.5, so the mark of 12.345 groups.
    # One that groups would not write 1234.
    unmarked_lengths = {len(amount.digits) for amount in amounts if amount.digits.isdigit()}
    is_grouping_point = 0 < max(unmarked_lengths, default=0) <= 3 and "." in marked[0].digits
    number_format = DECIMAL_COMMA if is_grouping_point else DECIMAL_POINT
    number = parse_formatted_number(marked[0].digits, number_format, {})
    return number_format, f"ambiguous: {marked[0].digits!r} is read as {number:g}"


def _infer_units(amounts: list[_Amount]) -> tuple[dict[str, float], str]:
    """Return the factor of each unit, the most frequent first, and a warning or ""."""
    counts = Counter(amount.unit for amount in amounts if amount.unit)
    names = [name for name, _ in counts.most_common(_MAX_UNIT_COUNT)]
    symbols = {amount.currency_symbol: amount.text for amount in amounts if amount.currency_symbol}
    stems = {name.casefold().removesuffix("s") for name in names}
    is_abbreviated = stems <= _MAGNITUDES.keys() and (bool(symbols) or names != ["m"])
    currencies = symbols
    if is_abbreviated:
        factors = {name: _MAGNITUDES[name.casefold().removesuffix("s")] for name in names}
    elif len(stems) == 1:
        factors = dict.fromkeys(names, 1.0)
    elif all(map(_is_currency, names)):
        factors = dict.fromkeys(names, 1.0)
        currencies = {amount.unit: amount.text for amount in amounts if amount.unit}
    else:
        factors = _convert_units(names)
    if sum(counts[name] for name in factors) < _MIN_CONVERTED_FRACTION * counts.total():
        factors = {}  # seats such as 12A and 12C, or addresses
    if len(currencies) > 1:
        examples = format_examples(list(currencies.values())[:2])
        return factors, f"mixed currencies, such as {examples}, are not converted"
    return factors, ""


def _is_currency(unit: str) -> bool:
    return unit.casefold() in _CURRENCY_WORDS or babel.numbers.is_currency(unit)


@cache
def _get_unit_registry() -> pint.UnitRegistry[Any]:
    return pint.UnitRegistry()


def _convert_units(names: list[str]) -> dict[str, float]:
    """Return the factor from each of `names` to the first, where there is one."""
    registry, factors = _get_unit_registry(), {}
    for name in names:
        for source, target in [(name, names[0]), (name.lower(), names[0].lower())]:
            try:
                zero, one = (registry.convert(number, source, target) for number in (0.0, 1.0))
            except pint.PintError, ValueError, TypeError, AssertionError:  # its parser raises each
                continue
            if zero == 0:  # a temperature scale has an offset too
                factors[name] = float(f"{one:.9g}")
                break
    return factors
