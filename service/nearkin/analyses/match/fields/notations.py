"""Settles the kind of a field whose two sides are known, and how each of them writes it."""

from itertools import product

import numpy as np
import pyarrow as pa

from nearkin.analyses.match.fields.kinds import MAJORITY, share_read_as
from nearkin.analyses.match.fields.reading import ComparedField
from nearkin.analyses.match.fields.samples import SampledColumn
from nearkin.analyses.match.fields.topics import Topic
from nearkin.analyses.match.values.amounts import CURRENCY, style_of
from nearkin.analyses.match.values.canonical import Notation
from nearkin.analyses.match.values.dates import DateStyle, Order, day_numbers, is_possible, likely_orders
from nearkin.analyses.match.values.texts import has_pattern, lengths, share
from nearkin.engine.matching.lists import Kind

_YEAR = r"^(1[5-9]|20)\d\d$"


def compared_field(name: str, own: SampledColumn, other: SampledColumn) -> ComparedField:
    kind, sides = common_kind(own, other), (own, other)
    zero_is_blank = any(_is_zero_blank(column, kind) for column in sides)
    notations = []
    for column, partner in sides, sides[::-1]:
        has_dates = kind is Kind.DATE or (column.kind is Kind.DATE and _has_years(partner))
        notation = Notation(column.real_words, zero_is_blank, _date_style(column, partner) if has_dates else None)
        notations.append(notation._replace(amounts=style_of(column.values)) if kind is Kind.NUMBER else notation)
    return ComparedField(name, own.names, other.names, kind, *notations)


def common_kind(own: SampledColumn, other: SampledColumn) -> Kind:
    """One side may show what the other's bare digits are: a phone number, a price or a date."""
    columns = [column for column in (own, other) if len(column.values)] or [own]
    kinds = {column.kind for column in columns}
    if len(kinds) == 1:
        return kinds.pop()
    if kinds == {Kind.PERSON, Kind.NAME}:
        return Kind.NAME if {own.topic, other.topic} & {Topic.SURNAME, Topic.COMPANY, Topic.AUTHOR} else Kind.PERSON
    for kind in Kind.EMAIL, Kind.DATE, Kind.PHONE, Kind.NUMBER, Kind.TEXT:
        if kind in kinds and all(share_read_as(column.values, kind) > MAJORITY / 2 for column in columns):
            return kind
    return (
        Kind.CODE
        if sum(share_read_as(column.values, Kind.CODE) for column in columns) > 1 or any(map(_has_years, columns))
        else Kind.NAME
    )


def _has_years(column: SampledColumn) -> bool:
    return share(has_pattern(column.values, _YEAR)) > MAJORITY


def _is_zero_blank(column: SampledColumn, kind: Kind) -> bool:
    """Nothing costs 0, and no postcode is 00000. A count or a flag may well be 0."""
    if kind is Kind.NUMBER:
        return column.topic is Topic.PRICE or share(has_pattern(column.values, rf"[.,]\d\d$|{CURRENCY}")) > 0.5
    return kind is Kind.CODE and share(lengths(column.values) > 3) > 0.5


def _date_style(column: SampledColumn, partner: SampledColumn) -> DateStyle:
    """Where a column's own values leave the order open, the one that gives the most dates in common wins."""
    first_year = _first_year(pa.concat_arrays([column.values, partner.values]))

    def merit(orders: tuple[Order, Order]) -> tuple[int, bool]:
        ours, theirs = (
            day_numbers(each.values, DateStyle(order, first_year))
            for each, order in zip((column, partner), orders, strict=True)
        )
        return len(np.intersect1d(ours, theirs)), orders[0] == orders[1]

    orders, partners = likely_orders(column.values), likely_orders(partner.values)
    is_open = len(orders) > 1 and partner is not column
    return DateStyle(max(product(orders, partners), key=merit)[0] if is_open else orders[0], first_year)


def _first_year(values: pa.Array) -> int:
    """Centres the century of two-digit years on the years that are written in full."""
    days, later = (day_numbers(values, DateStyle(first_year=year)) for year in (1900, 2000))
    years = days[(days == later) & is_possible(days)] // 10000
    return int(np.ceil(np.quantile(years, [0.01, 0.99]).mean())) - 50 if len(years) else DateStyle().first_year
