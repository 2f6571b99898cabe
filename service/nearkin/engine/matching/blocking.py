"""Finds candidates in long lists, in nearly linear time: records that share one very rare term, or two rare ones.

Each such term or pair of terms is the key of a *block*, and sorting the keys brings a block's rows together.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, grown
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import prefetch
from nearkin.engine.matching.pairs import NONE, Pairs, best_pairs, keys_of
from nearkin.engine.selection import document_frequencies
from nearkin.engine.stages import Broadcast, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.vocabulary import mixed

_FEWEST_TERMS, _MOST_TERMS, _KEY_BUDGET = 8, 16, 16_000_000
_LARGEST_BLOCK = 20
"""In a larger one, each row meets only the first and the one before it."""
_MOST_CANDIDATES = 8
_PARTITION_KEYS = 1 << 22
_AHEAD = 16


class _Signatures(NamedTuple):
    """Stands for each row by its rarest terms. Those are numbered by rising frequency."""

    terms: Array  # int32 (rows, terms of each): ascending, and filled up with NONE
    groups: Array  # int64 (rows), or empty
    weights: Array  # float32 (terms): the idf
    very_rare: int  # so many terms make a block by themselves
    reference_rows: int
    enough: float  # the weight that two rows must share, unless it is half of all that one of them has


def block_pairs(matrix: Matrix, width: int, reference_rows: int, groups: Array | None, stages: Stages) -> Pairs:
    rows, team = matrix.rows, stages.team
    frequencies = document_frequencies(matrix, width, team)
    in_reference = document_frequencies(matrix.head(reference_rows), width, team) if reference_rows else 1
    shared = np.flatnonzero((in_reference > 0) & (frequencies > in_reference))
    shared = shared[np.argsort(frequencies[shared], kind="stable")]
    ranks = np.full(width, NONE, np.int32)
    ranks[shared] = np.arange(len(shared))
    size = min(max(math.isqrt(2 * _KEY_BUDGET // rows), _FEWEST_TERMS), _MOST_TERMS)
    terms = np.full((rows, size), NONE, np.int32)
    team.share(lambda start, stop: _choose_rarest(matrix, ranks, start, stop, terms), matrix.offsets)

    # By chance, a row shares a weight of log(rows) with about one other. Long lists cannot afford to compare those.
    enough = math.log(rows) + min(max(2 * math.log(rows / 100_000), 0), 4)
    weights, very_rare = np.log(rows / frequencies[shared]), int((frequencies[shared] <= _LARGEST_BLOCK).sum())
    in_groups = np.zeros(0, np.int64) if groups is None else groups
    signatures = _Signatures(terms, in_groups, weights.astype(np.float32), very_rare, reference_rows, enough)
    count = 1 << min((rows * size * size // 2 // _PARTITION_KEYS).bit_length(), 6)
    found = stages.map(partial(_pairs_in_blocks, Broadcast.of(signatures), count), range(count))

    pairs = Pairs.of_keys(np.concatenate(found))
    if np.bincount(np.concatenate(pairs)).max(initial=0) <= _MOST_CANDIDATES:
        return pairs
    scores = np.empty(len(pairs.a), np.float32)
    _weigh_pairs(signatures, pairs, scores)
    best = best_pairs(pairs, scores, rows, _MOST_CANDIDATES)
    is_kept = np.zeros(len(scores) + 1, np.bool_)
    is_kept[best] = True  # NONE marks the spare place
    return Pairs(pairs.a[is_kept[:-1]], pairs.b[is_kept[:-1]])


@task
def _pairs_in_blocks(signatures: Broadcast[_Signatures], partitions: int, partition: int, team: Team) -> Array:
    """Gives the keys of the pairs from those blocks whose rarest term falls to this partition."""
    own = signatures.get(team)
    row_bits, keys = len(own.terms).bit_length(), np.empty(0, np.uint64)
    while (count := _list_keys(own, partitions, partition, row_bits, keys)) > len(keys):
        keys = np.empty(count, np.uint64)
    keys.sort()
    ones, others, done, count = np.empty(0, np.int32), np.empty(0, np.int32), 0, 0
    while done < len(keys):
        team.report(done / len(keys))
        ones, others = (grown(each, len(each) + (1 << 18)) for each in (ones, others))
        done, count = _pair_rows(own, keys, row_bits, done, count, Pairs(ones, others))
    return Pairs.of_keys(keys_of(ones[:count], others[:count], bool(own.reference_rows))).keys


@kernel
def _choose_rarest(matrix: Matrix, ranks: Array, start: int, stop: int, terms: Array) -> None:
    for row in range(start, stop):
        own, size = terms[row], 0
        for entry in range(matrix.offsets[row], matrix.offsets[row + 1]):
            rank = ranks[matrix.terms[entry]]
            if rank != NONE and (size < len(own) or rank < own[-1]):
                size = min(size + 1, len(own))
                place = size - 1
                while place > 0 and own[place - 1] > rank:
                    own[place], place = own[place - 1], place - 1
                own[place] = rank


@kernel
def _list_keys(signatures: _Signatures, partitions: int, partition: int, row_bits: int, keys: Array) -> int:
    """Counts the keys, and writes as many as there is room for. A key has a block's hash, and below that the row."""
    count, shift = 0, np.uint64(row_bits)
    for row, own in enumerate(signatures.terms):
        group = mixed(np.uint64(signatures.groups[row])) if len(signatures.groups) else np.uint64(0)
        for place, term in enumerate(own):
            if term == NONE or term & (partitions - 1) != partition:
                continue
            for second in own[place : place + 1] if term < signatures.very_rare else own[place + 1 :]:
                if second != NONE and count < len(keys):
                    block = mixed(group ^ np.uint64(np.int64(term) << 32 | second))
                    keys[count] = block >> shift << shift | np.uint64(row)
                count += second != NONE
    return count


@inlined
def _shared_weight(signatures: _Signatures, one: int, other: int) -> float:
    shared = np.float32(0)
    for term in signatures.terms[one]:
        is_shared = False
        for theirs in signatures.terms[other]:
            is_shared |= term == theirs
        if is_shared and term != NONE:
            shared += signatures.weights[term]
    return float(shared)


@inlined
def _is_promising(signatures: _Signatures, one: int, other: int) -> bool:
    if signatures.reference_rows and not one < signatures.reference_rows <= other:
        return False
    if one == other or (len(signatures.groups) and signatures.groups[one] != signatures.groups[other]):
        return False  # two blocks can have one hash
    shared = _shared_weight(signatures, one, other)
    if shared >= signatures.enough:
        return True
    # Terms that no other row has are in no signature, so a short one says that the rest is typos or is blank.
    return (signatures.terms[one, -1] == NONE and 2 * shared >= _shared_weight(signatures, one, one)) or (
        signatures.terms[other, -1] == NONE and 2 * shared >= _shared_weight(signatures, other, other)
    )


@kernel
def _pair_rows(
    signatures: _Signatures, keys: Array, row_bits: int, done: int, count: int, pairs: Pairs
) -> tuple[int, int]:
    """Goes on from key `done` and pair `count`, until either runs out. Gives how far it came in both."""
    shift = np.uint64(row_bits)
    row_mask, first = (np.uint64(1) << shift) - np.uint64(1), done
    while first < len(keys):
        stop = first + 1
        while stop < len(keys) and keys[stop] >> shift == keys[first] >> shift:
            stop += 1
        is_small = stop - first <= _LARGEST_BLOCK
        if count + (_LARGEST_BLOCK**2 if is_small else 2 * (stop - first)) > len(pairs.a):
            break
        for place in range(first, stop):
            upcoming = np.int64(keys[min(place + _AHEAD, len(keys) - 1)] & row_mask)
            prefetch(signatures.terms[upcoming], 0)
            row = int(np.int64(keys[place] & row_mask))
            for earlier in range(first, place, 1 if is_small else max(place - first - 1, 1)):
                other = int(np.int64(keys[earlier] & row_mask))
                if _is_promising(signatures, other, row):
                    pairs.a[count], pairs.b[count] = other, row
                    count += 1
        first = stop
    return first, count


@kernel
def _weigh_pairs(signatures: _Signatures, pairs: Pairs, scores: Array) -> None:
    for pair in range(len(scores)):
        scores[pair] = _shared_weight(signatures, pairs.a[pair], pairs.b[pair])
