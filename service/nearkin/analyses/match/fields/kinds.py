"""Tells what kind of value a column holds, from a sample of its values that are not blank."""

import numpy as np
import pyarrow as pa

from nearkin.analyses.match.fields.people import is_person
from nearkin.analyses.match.fields.topics import Topic
from nearkin.analyses.match.values.amounts import amounts_in, style_of
from nearkin.analyses.match.values.canonical import EMAIL, PHONE
from nearkin.analyses.match.values.dates import DateStyle, day_numbers, is_possible, likely_orders
from nearkin.analyses.match.values.texts import LETTER, has_pattern, is_digits, lengths, share
from nearkin.engine.matching.lists import Kind

WORDY_KINDS = (Kind.NAME, Kind.PERSON, Kind.TEXT)
MAJORITY = 0.6
"""The share of values that decides. The rest may have slipped in from other columns."""
_TEXT_BYTES = 150
_LOOKS_DIALLED = r"^(?:\+\d|\(\d{2,5}\)|(?:1[-. ])?\d{3}\D{1,3}\d{3}\D{1,3}\d{4}\b|0\d{1,4}[ /.]+\d\d)"
_WORD = rf"(?:^|\s){LETTER}{{3,}}[.,]?\s|\s{LETTER}{{3,}}[.,]?$|[\x{{e00}}-\x{{eff}}\x{{3040}}-\x{{d7ff}}]{{2}}"
_CODE_TOPICS = (Topic.IDENTIFIER, Topic.KEY, Topic.POSTCODE, Topic.YEAR, Topic.PAGES)
_AMOUNT_TOPICS = (Topic.PRICE, Topic.MEASURE)


def kind_of(values: pa.Array, topic: Topic | None) -> Kind:
    """Bare digits may be anything, so for them the heading decides."""
    if len(values) and lengths(values).mean() > _TEXT_BYTES:
        return Kind.TEXT
    if share_read_as(values, Kind.EMAIL) > MAJORITY:
        return Kind.EMAIL
    if share(has_pattern(values, r"\d|^https?://|^www\.")) <= MAJORITY:
        return Kind.CODE if topic is Topic.IDENTIFIER else Kind.PERSON if is_person(values, topic) else Kind.NAME
    is_serial = likely_orders(values) == ["serial"]
    if (not is_serial or topic in (Topic.BIRTH, Topic.DATE)) and share_read_as(values, Kind.DATE) > MAJORITY:
        return Kind.DATE
    looks_dialled = topic not in _CODE_TOPICS and share(has_pattern(values, _LOOKS_DIALLED)) > 0.3
    if (topic is Topic.PHONE or looks_dialled) and share_read_as(values, Kind.PHONE) > MAJORITY:
        return Kind.PHONE
    if topic not in (*_CODE_TOPICS, Topic.CODE) and share_read_as(values, Kind.NUMBER) > MAJORITY:
        # A few street numbers have a letter, whereas most measures have a fraction, a sign or a unit.
        is_measured = share(has_pattern(values, r"[.,]\d|^[-−]")) > 0.1 or share(is_digits(values)) < 0.3
        return Kind.NUMBER if is_measured or topic in _AMOUNT_TOPICS else Kind.CODE
    return Kind.CODE if share_read_as(values, Kind.CODE) > MAJORITY else Kind.NAME


def share_read_as(values: pa.Array, kind: Kind) -> float:
    """Gives the share of the values that can be read as this kind."""
    match kind:
        case Kind.EMAIL:
            return share(has_pattern(values, EMAIL) & (lengths(values) < 100))
        case Kind.DATE:
            return share(is_possible(day_numbers(values, DateStyle(likely_orders(values)[0]))))
        case Kind.PHONE:
            return share(has_pattern(values, PHONE.removesuffix("$")))
        case Kind.NUMBER:
            return share(np.isfinite(amounts_in(values, style_of(values))))
        case Kind.CODE:
            # An address has a number too, but also a word, or letters of a script that has no spaces.
            has_word = has_pattern(values, _WORD)
            return share(has_pattern(values, r"\d|^https?://|^www\.") & ~has_word)
    return 1.0
