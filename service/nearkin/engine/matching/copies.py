"""Lets one record stand for its exact copies, so that a thousand copies cost no more than one."""

import numpy as np

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.identical import first_equals
from nearkin.engine.matching.lists import Answers, Lists
from nearkin.engine.matching.pairs import Pairs, keys_of
from nearkin.engine.matching.records import Records
from nearkin.engine.text.vocabulary import mixed

_MOST_LISTED = 400
"""Two sets of copies that would make more pairs are listed only with each other's first, and side by side."""


def says_enough(filled: Array, fields: int) -> Array:
    """Tells whether records with so many filled fields must be the same thing if they are identical."""
    return np.asarray((2 * filled > fields) | (filled >= 4))


def first_copies(records: Records, lists: Lists, answers: Answers) -> Array:
    """Gives, for each row, the first row of its list with the same words. A record with an answer has no copies."""
    sides = np.arange(records.rows) >= lists.reference_rows
    hashes = (sides if lists.groups is None else 2 * lists.groups + sides).astype(np.uint64)
    filled = np.zeros(records.rows, np.int64)
    _hash_rows(records, np.signbit(records.amounts), hashes, filled)
    is_alone = ~says_enough(filled, records.fields)
    is_alone[answers.a] = is_alone[answers.b] = True
    firsts, others = np.arange(records.rows), np.flatnonzero(~is_alone)
    if len(others):
        firsts[others] = others[first_equals(hashes[others])]
    return firsts


def with_copies(pairs: Pairs, firsts: Array, are_two_lists: bool) -> tuple[Pairs, Array]:
    """Gives the pairs that these stand for, and which stands for each. A row with itself stands for its copies."""
    sizes = np.bincount(firsts, minlength=len(firsts))
    members, starts = np.argsort(firsts, kind="stable"), offsets_of(sizes)
    is_plain = (sizes[pairs.a] == 1) & (sizes[pairs.b] == 1)
    x, y = (np.where(is_plain, 0, sizes[ends]) for ends in pairs)
    is_whole = x * y <= _MOST_LISTED
    counts = np.where(is_whole, x * y, x + y + np.minimum(x, y))
    places = np.arange(len(counts)).repeat(counts)
    step, x, y, is_whole = np.arange(len(places)) - offsets_of(counts)[places], x[places], y[places], is_whole[places]
    # The steps go through all pairs, or else down the first column, along the first row, and down the diagonal.
    i = np.select([is_whole, step < x, step < x + y], [step // y, step, 0], step - x - y)
    j = np.select([is_whole, step < x, step < x + y], [step % y, 0, step - x], step - x - y)
    one, other = members[starts[pairs.a[places]] + i], members[starts[pairs.b[places]] + j]
    keys = np.append(pairs.only(is_plain).keys, keys_of(one, other, are_two_lists)[one != other])
    keys, first = np.unique(keys, return_index=True)
    return Pairs.of_keys(keys), np.append(np.flatnonzero(is_plain), places[one != other])[first]


@kernel
def _hash_rows(records: Records, is_negative: Array, hashes: Array, filled: Array) -> None:
    fields = len(records.kinds)
    for row in range(len(hashes)):
        bits = mixed(hashes[row] + np.uint64(1))
        for field in range(fields):
            first, last = records.values[row * fields + field], records.values[row * fields + field + 1]
            filled[row] += last > first
            for word in range(first, last):
                bits = mixed(bits ^ np.uint64(records.terms[word] + 1) ^ np.uint64(field) << np.uint64(32))
        for sign in is_negative[row]:
            bits = mixed(bits + np.uint64(sign))
        hashes[row] = bits
