"""Joins the words that people write with a hyphen or an apostrophe, and also without.

Most hyphens stand for a space, as in "ten-year", and go on parting words. One joins after a prefix, inside a code, and
in the compounds that are listed here.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.machine import load_word
from nearkin.engine.text.characters import DIGIT, LETTER, character_kinds
from nearkin.engine.text.strings import Tokens, add_token, code_point_at
from nearkin.engine.text.substitution import is_digit, is_letter
from nearkin.engine.text.vocabulary import mixed
from nearkin.engine.text.words import LONGEST_WORD, kind_at

_PREFIXES = """auto bi bio co contra counter cyber de dis eco electro extra geo hydro hyper hypo immuno infra inter
    macro mega meta micro mid mini mis mono nano neo neuro over para peri poly post pro proto psycho re retro socio
    sub super tele trans tri ultra un under uni"""
_BOUND_PREFIXES = "anti intra multi non pre pseudo semi"
"""These are no words of their own, and so join across a space too."""
_COMPOUNDS = """air-line air-plane back-end back-pack base-line bed-room blue-tooth blu-ray check-box check-list
    child-care covid-19 data-base data-set day-care desk-top down-load e-book e-commerce e-mail fire-wall follow-up
    front-end hard-ware head-phone head-phones health-care hi-fi home-made home-page key-board lap-top life-style
    life-time light-weight note-book play-list post-natal post-operative post-partum post-traumatic sci-fi
    screen-shot smart-phone smart-phones soft-ware sun-glasses t-shirt t-shirts time-line touch-screen user-name
    water-proof web-page web-site web-sites well-being wi-fi work-flow work-place world-wide x-ray x-rays"""
_HYPHENATED = """add-on back-up break-down check-in check-out check-up drop-down hand-made hand-held line-up log-in
    log-on log-out make-up off-line on-going on-line on-site pick-up plug-in pop-up real-time set-up shut-down
    sign-in sign-up start-up start-ups time-out trade-off work-around work-out"""
"""With a space, these are other words: "on line 5"."""
_ELISIONS = "c d j l m n s t qu jusqu lorsqu puisqu quoiqu all dall dell nell sull quest un"
"""In French, Italian and Catalan, another word follows their apostrophe."""
_TURKISH_ENDINGS = "a e ya ye da de ta te dan den tan ten in un ün nin nun nün la le yla yle lar ler daki deki"

HYPHENS, APOSTROPHES, POSSESSIVES = 1, 2, 4
PREFIX, BOUND, STARTS_COMPOUND, ELISION, ENDING, COMPOUND, HYPHENATED = (1 << bit for bit in range(7))
GAP_BYTE = 0
"""The byte that is left where a word stood that has moved to join the next."""
_LONG_TEXT = 30
"""From so many words on, "Apple's" also gives "apple". In a shorter text, that would part it from "Apples"."""
_SLOT_BITS = 14
_SLOTS = 1 << _SLOT_BITS
_BLANK, _MINUS, _APOSTROPHE = b" -'"
_HYPHEN, _QUOTE = ord("‐"), ord("’")
_JOINTS = np.isin(np.arange(256), [mark.encode()[0] for mark in "-'’"]).astype(np.uint8)
"""By first byte."""


class Roles(NamedTuple):
    """A hash table of the listed words and pairs, each known by its `_key`."""

    keys: Array  # uint64 (_SLOTS)
    roles: Array  # uint8 (_SLOTS), and 0 where the slot is free
    before_blank: Array  # uint8 (_SLOTS): 1 at the home slot of a word that may join across a space


def join_words(words: Tokens, joints: int) -> None:
    """Joins at any of HYPHENS, APOSTROPHES and POSSESSIVES. Works in place, on the tokens and on their text."""
    _join(words, joints, _roles(), character_kinds())


@cache
def _roles() -> Roles:
    table = Roles(np.zeros(_SLOTS, np.uint64), *np.zeros((2, _SLOTS), np.uint8))
    starts = " ".join(compound.partition("-")[0] for compound in _COMPOUNDS.split())
    lists = [_PREFIXES, _BOUND_PREFIXES, starts, _ELISIONS, _TURKISH_ENDINGS, _COMPOUNDS, _HYPHENATED]
    for bit, entries in enumerate(lists):
        for entry in entries.split():
            left, _, right = entry.partition("-")
            word = Tokens.one(left + right)
            _enter(word.data, len(left.encode()), len(right.encode()), 1 << bit, table)
    return table


@inlined
def _key(data: Array, start: int, length: int) -> np.uint64:
    """Mixes a word's length with its first eight bytes, in either case."""
    letters = (load_word(data, start) | np.uint64(0x2020202020202020)) << np.uint64(64 - 8 * min(length, 8))
    return mixed(letters + np.uint64(length))


@inlined
def _home(key: np.uint64) -> np.uint64:
    return key >> np.uint64(64 - _SLOT_BITS)


@inlined
def _slot(key: np.uint64, table: Roles) -> np.uint64:
    slot = _home(key)
    while table.roles[slot] and table.keys[slot] != key:
        slot = (slot + np.uint64(1)) & np.uint64(_SLOTS - 1)
    return slot


@inlined
def _pair_key(left: np.uint64, right: np.uint64) -> np.uint64:
    return mixed(left) ^ right


@kernel
def _enter(data: Array, left: int, right: int, role: int, table: Roles) -> None:
    key = _pair_key(_key(data, 0, left), _key(data, left, right)) if right else _key(data, 0, left)
    slot = _slot(key, table)
    table.keys[slot] = key
    table.roles[slot] |= role
    table.before_blank[_home(key)] |= role in (BOUND, STARTS_COMPOUND)


@inlined
def _is_code(data: Array, start: int, end: int, right: int, right_end: int) -> bool:
    """Tells codes such as IL-6 and KX-TS108, whose first part is a few letters."""
    letters = digits = 0
    for at in range(start, min(end, start + 3)):
        letters += is_letter(data[at])
    for at in range(right, right_end):
        digits += is_digit(data[at])
    return letters == end - start and digits > 0


@routine
def _joins(data: Array, start: int, end: int, right: int, right_end: int, table: Roles, kinds: Array) -> int:
    """Gives what joins the word that ends at `end` to the next one, or 0 if they stay two."""
    joint, following = code_point_at(data, end)
    if following != right or joint not in (_BLANK, _MINUS, _HYPHEN, _APOSTROPHE, _QUOTE):
        return 0
    if not LETTER <= kind_at(data, kinds, start, end)[0] <= DIGIT:
        return 0  # in a script without spaces, tokens overlap, and moving one would damage the others
    key, right_key = _key(data, start, end - start), _key(data, right, right_end - right)
    role, pair_role = table.roles[_slot(key, table)], table.roles[_slot(_pair_key(key, right_key), table)]
    goes_on = kind_at(data, kinds, right, right_end)[0] == LETTER
    if joint == _BLANK:
        # "non" is a word in Italian, whose words end in a vowel.
        is_english = right_end - right > 4 and data[right_end - 1] | 0x20 not in (0x61, 0x69, 0x6F)
        return HYPHENS if pair_role & COMPOUND or (role & BOUND and goes_on and is_english) else 0
    if joint in (_MINUS, _HYPHEN):
        is_prefix = role & (PREFIX | BOUND) and goes_on
        return HYPHENS if pair_role or is_prefix or _is_code(data, start, end, right, right_end) else 0
    if right_end == right + 1 and data[right] | 0x20 == ord("s"):
        return POSSESSIVES
    return APOSTROPHES if goes_on and not (role & ELISION or table.roles[_slot(right_key, table)] & ENDING) else 0


@kernel
def _join(words: Tokens, wanted: int, table: Roles, kinds: Array) -> None:
    data, count, first = words.data, 0, 0
    for text in range(len(words.offsets) - 1):
        stop, settled = words.offsets[text + 1], -1
        for token in range(np.uintp(first), np.uintp(stop)):
            start, end = words.starts[token], words.ends[token]
            count, byte = add_token(words, count, start, end), data[np.uintp(end)]
            # Nearly every word is passed here, in one branch that the processor can predict.
            may_join = (_JOINTS[byte] | table.before_blank[_home(_key(data, start, end - start))]) != 0
            if not may_join or np.intp(token) + 1 == stop:
                continue
            right, right_end = words.starts[token + np.uintp(1)], words.ends[token + np.uintp(1)]
            joint = _joins(data, start, end, right, right_end, table, kinds) & wanted
            if joint and end - start <= LONGEST_WORD and start != settled:
                # The left word moves up to the right one, and both go on as the next token.
                gap = right - end
                for at in range(end - 1, start - 1, -1):
                    data[at + gap], data[at] = data[at], GAP_BYTE
                for at in range(end, start + gap):
                    data[at] = GAP_BYTE
                words.starts[token + np.uintp(1)] = start + gap
                add_token(words, count - 1, start + gap, right)
                if joint == POSSESSIVES and stop - first >= _LONG_TEXT:
                    settled = start + gap  # its first part stays as a token, so it cannot move again
                else:
                    count -= 1
        words.offsets[text + 1], first = count, stop
