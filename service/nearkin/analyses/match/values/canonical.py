"""Gives each value the one spelling that its kind has in the engine."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.values.amounts import AmountStyle, canonical_amounts
from nearkin.analyses.match.values.dates import DateStyle, canonical_dates, day_numbers
from nearkin.analyses.match.values.nicknames import without_nicknames
from nearkin.analyses.match.values.texts import changed, each_distinct, emptied, has_pattern, is_digits, lengths
from nearkin.engine.matching.lists import Kind
from nearkin.engine.text.markup import without_markup
from nearkin.engine.text.strings import Strings
from nearkin.formats.json_text import TEXT, first_bytes

EMAIL = r"[^\s@<>,;:]+@[^\s@<>,;]+\.[^\s\d@<>,;.]{2,}"
PHONE = r"^[-+(). /]*(?:\d[-+(). /–\x{a0}]*){6,17}$"
_AROUND_PHONE = r"(?i)^(?:tel|phone|fax|mobile|cell)?[.:' ]*|\s*(?:(?:x|ext\.?|extension|#) *\d+|(?:[,;\n]| or ).*)$"
# No country's calling code begins with another's (ITU-T E.164).
_COUNTRY = r"^(?:1|7|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})"
_PHONE_DIGITS = 10
_LINK_START = r"(?i)^(?:https?://)?(?:www\.|(?:dx\.)?doi\.org/|doi: *)?"
_MAY_BE_LINK = np.isin(np.arange(256), list(b"hwdHWD"))
_ROUNDED = r"^\d(\.\d{1,5})?E\+\d\d$"
"""All that a spreadsheet has left of a long number, such as 9.78031E+12. Unrelated records share it."""


class Notation(NamedTuple):
    """How one side writes a field. It is decided from a sample, and then holds for any record."""

    real_words: tuple[str, ...] = ()
    """Spellings such as Null and NA, where they are values and no placeholders."""
    zero_is_blank: bool = False
    dates: DateStyle | None = None
    """In a field of codes, this says that the other side has only years."""
    amounts: AmountStyle = AmountStyle()


def canonical(texts: pa.Array, kind: Kind, notation: Notation) -> pa.Array:
    """Takes texts without placeholders. One that does not read as its kind stays as it is, and a blank is empty."""
    match kind:
        case Kind.PERSON:
            return without_nicknames(_given_name_first(canonical(texts, Kind.NAME, notation)))
        case Kind.NAME | Kind.TEXT:
            return without_markup(Strings.of(texts).piece()).arrow()
        case Kind.DATE:
            return canonical_dates(texts, notation.dates or DateStyle())
        case Kind.EMAIL:
            return _emails(texts)
        case Kind.PHONE:
            return _phones(texts)
        case Kind.NUMBER:
            texts = canonical_amounts(texts, notation.amounts)
        case Kind.CODE:
            texts = _codes(_years(texts, notation.dates) if notation.dates else texts)
    return emptied(texts, np.asarray(pc.equal(texts, "0"))) if notation.zero_is_blank else texts


def _given_name_first(names: pa.Array) -> pa.Array:
    has_comma = np.asarray(pc.match_substring(names, ","))
    return changed(names, has_comma, lambda some: pc.replace_substring_regex(some, r"^([^,]+), *([^,]+)$", r"\2 \1"))


def _codes(texts: pa.Array) -> pa.Array:
    """Leading zeros go, since a spreadsheet may have dropped them on the other side."""
    firsts = first_bytes(texts)
    texts = changed(
        texts, firsts == ord("0"), lambda some: pc.replace_substring_regex(some, r"^0[-0 ]*(\d[-\d ]*)$", r"\1")
    )
    texts = changed(texts, _MAY_BE_LINK[firsts], lambda some: pc.replace_substring_regex(some, _LINK_START, ""))
    return _without_rounded(texts)


def _without_rounded(texts: pa.Array) -> pa.Array:
    has_exponent = np.asarray(pc.match_substring(texts, "E+"))
    return changed(texts, has_exponent, lambda some: emptied(some, has_pattern(some, _ROUNDED)))


def _years(texts: pa.Array, style: DateStyle) -> pa.Array:
    def years(distinct: pa.Array) -> pa.Array:
        days = day_numbers(distinct, style)
        return pc.if_else(days >= 0, pa.array(days // 10000).cast(TEXT), distinct)

    return each_distinct(texts, years)


def _emails(texts: pa.Array) -> pa.Array:
    def bare(some: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(some, rf"^(?:mailto:|[^@]*<)({EMAIL})>?$", r"\1")

    texts = changed(texts, np.asarray(pc.match_substring(texts, "@")), pc.utf8_lower)
    texts = changed(texts, np.asarray(pc.or_(pc.ends_with(texts, ">"), pc.starts_with(texts, "mailto:"))), bare)
    return emptied(texts, has_pattern(texts, r"^(none|no[-._]?e?mail|unknown|n/a)@"))


def _phones(texts: pa.Array) -> pa.Array:
    def tidied(some: pa.Array) -> pa.Array:
        bare = pc.replace_substring_regex(some, _AROUND_PHONE, "")
        is_phone = has_pattern(bare, PHONE)
        return pc.if_else(is_phone, changed(bare, is_phone, _national_numbers), _without_rounded(some))

    is_phone = has_pattern(texts, PHONE)
    texts = changed(changed(texts, is_phone, _national_numbers), ~is_phone & (lengths(texts) > 0), tidied)
    return emptied(
        texts, np.asarray(pc.is_in(texts, pa.array(["0", "1234567890", "1" * 10, "5" * 10, "9" * 10], TEXT)))
    )


def _national_numbers(phones: pa.Array) -> pa.Array:
    """Drops the country and the trunk prefix, which only some lists write: +44 20 7946 0958 is 020 7946 0958."""
    digits = phones if is_digits(phones).all() else _digits_in(phones)
    has_country = np.asarray(pc.or_(pc.match_substring(phones, "+"), pc.starts_with(digits, "00")))
    digits = changed(
        digits, has_country, lambda some: pc.replace_substring_regex(pc.ascii_ltrim(some, "0"), _COUNTRY, "")
    )
    digits = pc.ascii_ltrim(digits, "0")
    # A country's code may also come with no plus.
    return changed(digits, lengths(digits) > _PHONE_DIGITS, lambda some: pc.utf8_slice_codeunits(some, -_PHONE_DIGITS))


def _digits_in(texts: pa.Array) -> pa.Array:
    """This is several times as fast as a regular expression."""
    data, offsets = Strings.of(texts)
    data = data[offsets[0] : offsets[-1]]
    places = np.flatnonzero((data >= ord("0")) & (data <= ord("9")))
    return Strings(data[places], np.searchsorted(places, offsets - offsets[0])).arrow()
