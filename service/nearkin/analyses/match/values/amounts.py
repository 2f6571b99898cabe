"""Reads prices and measures as people write them, and writes them as plain decimals."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.values.texts import LETTER, changed, each_distinct, has_pattern
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import TEXT, json_texts

CURRENCY = r"[A-Z]{0,2}\p{Sc}|(?i:usd|eur|euros?|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|brl|kr|rs|zł|kč)\.?|円|元"
_SPACE, _GROUPING = r"[ \x{a0}\x{202f}]", r"[.,'’ \x{a0}\x{202f}]"
_DIGITS = rf"\d+(?:[.,]\d+)?|[.,]\d+|\d{{1,3}}(?:{_GROUPING}\d{{2,3}})*{_GROUPING}\d{{3}}(?:[.,]\d+)?"
_AMOUNT = (
    rf"^(?P<sign>[-−+(]?){_SPACE}*(?:{CURRENCY})?{_SPACE}*(?P<inner_sign>[-−]?)(?P<digits>{_DIGITS})(?:[.,]-)?"
    rf"{_SPACE}*(?:{CURRENCY}|(?P<unit>[%°\"]|{LETTER}{{1,6}}[²³]?)\.?)?\)?$"
)
_PLAIN = r"^-?\d{1,18}(\.\d+)?([eE][-+]?\d\d?)?$"
_SURE_COMMA = r",(\d\d?|\d{4,})$|\.\d{3},|^0?,|\..*\.\d{3}$|\d{4},"
_SURE_POINT = r"\.(\d\d?|\d{4,})$|,\d{3}\.|^0?\.|,.*,\d{3}$|\d{4}\."


class AmountStyle(NamedTuple):
    decimal_comma: bool = False
    """Decides 1.299 and 1,299, which are the only spellings that do not speak for themselves."""
    unit: str = ""
    """The column's usual unit, in lower case. An amount with another unit stays text."""


def style_of(texts: pa.Array) -> AmountStyle:
    found = pc.extract_regex(texts, _AMOUNT).drop_null()
    digits, units = found.field("digits"), pc.utf8_lower(found.field("unit")).to_pylist()
    # No price has three decimals.
    commas = (
        has_pattern(digits, _SURE_COMMA).sum() + has_pattern(texts, rf"^\d+\.\d{{3}}{_SPACE}*(?:{CURRENCY})$").sum()
    )
    unit = max(sorted(set(units)), key=units.count, default="")
    return AmountStyle(bool(commas > has_pattern(digits, _SURE_POINT).sum()), unit)


def canonical_amounts(texts: pa.Array, style: AmountStyle) -> pa.Array:
    """What is no amount stays as it is."""

    def written(distinct: pa.Array) -> pa.Array:
        # Rounding hides what a spreadsheet's arithmetic leaves behind, and adding 0 takes the sign from -0.
        numbers = amounts_in(distinct, style).round(9) + 0.0
        decimals = json_texts(pa.array(numbers))
        is_whole = np.asarray(pc.ends_with(decimals, ".0"))
        decimals = changed(decimals, is_whole, lambda some: pc.utf8_slice_codeunits(some, 0, -2))
        return pc.if_else(np.isfinite(numbers), decimals, distinct)

    return each_distinct(texts, written)


def amounts_in(texts: pa.Array, style: AmountStyle) -> Array:
    """Gives each text's number, or NaN."""
    numbers, is_plain = np.full(len(texts), np.nan), has_pattern(texts, _PLAIN)
    if style.decimal_comma:
        is_plain &= ~has_pattern(texts, r"\.\d{3}$")
    numbers[is_plain] = texts.filter(is_plain).cast(pa.float64())
    if not is_plain.all():
        numbers[~is_plain] = _spelled(texts.filter(~is_plain), style)
    return numbers


def _spelled(texts: pa.Array, style: AmountStyle) -> Array:
    sign, inner_sign, digits, unit = (part.fill_null("") for part in pc.extract_regex(texts, _AMOUNT).flatten())
    has_comma = ~has_pattern(digits, _SURE_POINT) if style.decimal_comma else has_pattern(digits, _SURE_COMMA)
    digits = changed(
        digits, has_comma, lambda some: pc.replace_substring(pc.replace_substring(some, ".", ""), ",", ".")
    )
    digits = pc.replace_substring_regex(digits, r"[^\d.]", "")
    is_amount = has_pattern(digits, r"^\d{0,18}\.?\d{1,18}$")
    is_amount &= np.asarray(pc.is_in(pc.utf8_lower(unit), pa.array(["", style.unit], TEXT)))
    numbers = np.full(len(texts), np.nan)
    numbers[is_amount] = digits.filter(is_amount).cast(pa.float64())
    return np.where(has_pattern(sign, "[-−(]") | has_pattern(inner_sign, "."), -numbers, numbers)
