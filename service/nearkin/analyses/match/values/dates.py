"""Reads dates in their common spellings, and writes them as YYYYMMDD."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.values.texts import (
    LETTER,
    changed,
    each_distinct,
    emptied,
    has_pattern,
    is_digits,
    lengths,
    share,
)
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import TEXT

Order = Literal["mdy", "dmy", "ymd", "serial"]
"""A serial date is a spreadsheet's number of days."""

_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz maerz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:size]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for size in range(3, len(name) + 1)
}
_MONTH_WORDS, _MONTH_NUMBERS = pa.array(list(_MONTHS), TEXT), np.array([*_MONTHS.values(), 0])
_FILLERS = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th|er)\b| (?:of|de|del) |[年月日년월일]"
_PART, _GAP, _TIME = rf"\d{{1,4}}|{LETTER}+", r"[-/., ']+", r"(?:[-T, at]+\d\d?:\d\d.*|\.)?"
_PARTS = rf"^[, .]*(?P<first>{_PART}){_GAP}(?P<second>{_PART})(?:{_GAP}(?P<third>\d{{1,4}}))? *{_TIME}$"
_NO_DATES = pa.array(["0", "00000000", "00010101", "17530101", "18991230", "19000101", "99991231", "99999999"], TEXT)
_SERIAL_START = np.datetime64("1899-12-30")


class DateStyle(NamedTuple):
    """Decides what a value leaves open. 25/03/1985 is read alike under every style."""

    order: Order = "mdy"
    first_year: int = 1940
    """A year of two digits lies in the century that begins here."""


class _Part(NamedTuple):
    numbers: Array
    digits: Array  # 0 for a word, or where the part is absent
    is_month: Array


def canonical_dates(texts: pa.Array, style: DateStyle) -> pa.Array:
    """An impossible date keeps its digits, since it may be a typo of a real one. What is no date stays as it is."""

    def written(distinct: pa.Array) -> pa.Array:
        days = day_numbers(distinct, style)
        dates = pc.if_else(days >= 0, pc.utf8_lpad(pa.array(days).cast(TEXT), 8, "0"), distinct)
        return emptied(dates, np.asarray(pc.is_in(dates, _NO_DATES)))

    return each_distinct(texts, written)


def day_numbers(texts: pa.Array, style: DateStyle) -> Array:
    """Gives each date as the number YYYYMMDD, with 00 for a day that it does not name, or -1."""
    days, sizes, is_bare = np.full(len(texts), -1), lengths(texts), is_digits(texts)
    if (is_compact := is_bare & (sizes == 8)).any():
        days[is_compact] = _compact(texts.filter(is_compact).cast(pa.int64()).to_numpy(), style.order)
    if style.order == "serial" and (is_serial := has_pattern(texts, r"^\d{5}(\.\d+)?$")).any():
        dates = pa.array(_SERIAL_START + np.asarray(texts.filter(is_serial).cast(pa.float64())).astype(np.int64))
        days[is_serial] = pc.strftime(dates, "%Y%m%d").cast(pa.int64())
    if (is_iso := has_pattern(texts, r"^\d{4}-\d\d-\d\d($|[T ]\d)")).any():
        dates = pc.utf8_slice_codeunits(texts.filter(is_iso), 0, len("2024-05-31"))
        days[is_iso] = pc.replace_substring(dates, "-", "").cast(pa.int64())
    if (is_spelled := ~is_bare & (sizes >= 6) & (sizes < 60) & (days < 0)).any():
        days[is_spelled] = _spelled(texts.filter(is_spelled), style)
    return days


def is_possible(days: Array) -> Array:
    year, month, day = days // 10000, days // 100 % 100, days % 100
    possible: Array = (year >= 1500) & (year <= 2100) & (month >= 1) & (month <= 12) & (day <= 31)
    return possible


def likely_orders(texts: pa.Array) -> list[Order]:
    """Gives the orders that most values agree with. There are several where no day is over 12, or none matters."""
    if share(has_pattern(texts, r"^\d{5}(\.\d+)?$")) > 0.5:
        return ["serial"]
    parts = pc.extract_regex(texts, r"^(?P<first>\d\d?)[-/. ]*(?P<second>\d\d?)[-/. ]*(?P<third>\d{4}|\d\d)\b")
    is_year_first = has_pattern(texts, r"^\d{4}\D") | (
        is_digits(texts) & is_possible(day_numbers(texts, DateStyle("ymd")))
    )
    first, second, third = (
        each.cast(pa.int64()).to_numpy() for each in parts.filter(~is_year_first).drop_null().flatten()
    )
    misfits: dict[Order, int] = {
        "mdy": ((first > 12) | (second > 31)).sum(),
        "dmy": ((first > 31) | (second > 12)).sum(),
        "ymd": ((second > 12) | (third > 31)).sum(),
    }
    orders = [order for order, count in misfits.items() if count == min(misfits.values())]
    # Where dots part the numbers, it is the custom to put the day first.
    return sorted(orders, key=lambda order: order != "dmy") if share(has_pattern(texts, r"^\d\d?\.")) > 0.5 else orders


def _compact(digits: Array, order: Order) -> Array:
    first, second, year = digits // 10**6, digits // 10**4 % 100, digits % 10**4
    turned = year * 10000 + (second * 100 + first if order == "dmy" else first * 100 + second)
    return np.where(~is_possible(digits) & is_possible(turned) & (year >= 1900) & (order != "ymd"), turned, digits)


def _spelled(texts: pa.Array, style: DateStyle) -> Array:
    texts = changed(texts, has_pattern(texts, r"[^\d\-/.,:+ TZ]"), _words_apart)
    parts = pc.extract_regex(texts, _PARTS).flatten()
    first, second, third = (_part(part.fill_null("")) for part in parts)
    is_whole = third.digits > 0
    is_year_first = (first.digits == 4) | (
        (first.digits == 2) & (third.digits <= 2) & ((style.order == "ymd") | (first.numbers > 31))
    )
    year = np.where(is_year_first, first.numbers, np.where(is_whole, third.numbers, second.numbers))
    year_digits = np.where(is_year_first, first.digits, np.where(is_whole, third.digits, second.digits))
    year = np.where(year_digits == 2, style.first_year + (year - style.first_year) % 100, year)

    could_be_day_first = (second.numbers <= 12) & ((style.order == "dmy") | (first.numbers > 12))
    must_be_day_first = second.is_month | ((style.order == "dmy") & (first.numbers > 12))
    is_day_first = is_whole & ~first.is_month & (could_be_day_first | must_be_day_first)
    month = np.where(is_year_first | is_day_first, second.numbers, first.numbers)
    day = np.where(is_year_first, third.numbers, np.where(is_day_first, first.numbers, second.numbers * is_whole))

    is_date = ((first.digits > 0) | first.is_month) & ((second.digits > 0) | second.is_month)
    is_date &= ((year_digits == 4) | ((year_digits == 2) & is_whole)) & (month < 100) & (day < 100)
    # Two numbers alone are more often a price or a range of pages than a month.
    is_date &= is_whole | first.is_month | second.is_month | has_pattern(texts, r"^(\d{4}-[01]\d|[01]?\d/\d{4})$")
    return np.where(is_date, year * 10000 + month * 100 + day, -1)


def _words_apart(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(pc.utf8_lower(texts), _FILLERS, r"\1 ")
    return pc.replace_substring_regex(texts, r"^(\d\d?)([a-z]{3})(\d+)", r"\1 \2 \3")


def _part(texts: pa.Array) -> _Part:
    is_number = is_digits(texts)
    numbers = _MONTH_NUMBERS[pc.index_in(texts, _MONTH_WORDS).fill_null(-1).to_numpy()]
    is_month = numbers > 0
    numbers[is_number] = texts.filter(is_number).cast(pa.int64())
    return _Part(numbers, lengths(texts) * is_number, is_month)
