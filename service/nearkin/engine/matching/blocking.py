"""Finds candidates in long lists, in nearly linear time: records that share one very rare term, or two rare ones.

Each such term or pair of terms is the key of a *block*, and sorting the keys brings a block's rows together.
"""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import address_of, operation, prefetch
from nearkin.engine.matching.pairs import Pairs, best_pairs, keys_of
from nearkin.engine.selection import document_frequencies
from nearkin.engine.stages import Broadcast, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.vocabulary import mixed

_LANES, _LONG_LIST = 8, 200_000
"""A signature has so many terms, which are compared at once. In a list that is not long, it has twice as many."""
_WEIGHT_BITS, _STEPS_IN_A_NAT = 5, 1.5
_LARGEST_BLOCK = 20
"""In a larger one, each row meets only the first and the one before it."""
_MOST_CANDIDATES = 8
_PARTITION_KEYS = 1 << 23
_AHEAD = 16


class _Signatures(NamedTuple):
    """Stands for each row by its rarest terms. A term has its rank by frequency, and in the low bits its idf."""

    terms: Array  # uint32 (rows, terms of each): ascending, and filled up with 0
    groups: Array  # int64 (rows), or empty
    very_rare: int  # each term below this makes a block by itself
    reference_rows: int
    enough: int  # the weight that two rows must share, unless it is half of all that one of them has


def block_pairs(matrix: Matrix, width: int, reference_rows: int, groups: Array | None, stages: Stages) -> Pairs:
    """Pairs the matrix's rows by its terms. It passes over values below 1, which the words of long text have."""
    rows, team = matrix.rows, stages.team
    frequencies = document_frequencies(matrix, width, team)
    in_reference = document_frequencies(matrix.head(reference_rows), width, team) if reference_rows else 1
    shared = np.flatnonzero((in_reference > 0) & (frequencies > in_reference))
    shared = shared[np.argsort(frequencies[shared], kind="stable")]
    weights = np.rint(_STEPS_IN_A_NAT * np.log(rows / frequencies[shared])).astype(np.int64)
    coded = np.zeros(width, np.uint32)
    coded[shared] = (np.arange(len(shared)) + 1) << _WEIGHT_BITS | weights
    terms = np.zeros((rows, _LANES if rows > _LONG_LIST else 2 * _LANES), np.uint32)
    team.share(lambda start, stop: _choose_rarest(matrix, coded, start, stop, terms), matrix.offsets)

    # By chance, a row shares a weight of log(rows) with about one other. Long lists cannot afford to compare those.
    enough = round(_STEPS_IN_A_NAT * (math.log(rows) + min(max(2 * math.log(rows / 100_000), 0), 4)))
    very_rare = int((frequencies[shared] <= _LARGEST_BLOCK).sum() + 1) << _WEIGHT_BITS
    signatures = _Signatures(
        terms, np.zeros(0, np.int64) if groups is None else groups, very_rare, reference_rows, enough
    )
    count = 1 << min((terms.size * terms.shape[1] // 2 // _PARTITION_KEYS).bit_length(), 6)
    found = stages.map(partial(_pairs_in_blocks, Broadcast.of(signatures), count), range(count))
    return _without_worst(Pairs.of_keys(np.concatenate(found)), terms)


def _without_worst(pairs: Pairs, terms: Array) -> Pairs:
    """Drops the pairs that are among the best of neither of their rows."""
    is_crowded = np.bincount(np.concatenate(pairs), minlength=len(terms)) > _MOST_CANDIDATES
    a_is_crowded, b_is_crowded = is_crowded[pairs.a], is_crowded[pairs.b]
    places, is_kept = np.flatnonzero(a_is_crowded | b_is_crowded), ~(a_is_crowded & b_is_crowded)
    crowded, scores = pairs.only(places), np.empty(len(places), np.float32)
    _weigh_pairs(terms, crowded, scores)
    best = best_pairs(crowded, scores, len(terms), _MOST_CANDIDATES)[is_crowded]
    is_kept[places[best]] = True
    return pairs.only(is_kept)


@task
def _pairs_in_blocks(signatures: Broadcast[_Signatures], partitions: int, partition: int, team: Team) -> Array:
    """Gives the keys of the pairs from those blocks whose rarest term falls to this partition."""
    own = signatures.get(team)
    rows, size = own.terms.shape
    row_bits, keys = rows.bit_length(), np.empty(rows * size * size // 2 // partitions, np.uint64)
    while (count := _list_keys(own, partitions, partition, row_bits, keys)) > len(keys):
        keys = np.empty(count, np.uint64)
    keys = keys[:count]
    keys.sort()
    # A pair is in as many blocks as it shares keys, so the repeats are dropped whenever the room is full.
    room, found, done = Pairs(*np.empty((2, 2 * rows + _PARTITION_KEYS // 2), np.int32)), np.zeros(0, np.int64), 0
    while done < len(keys):
        team.report(done / len(keys))
        done, count = _pair_rows(own, keys, row_bits, done, room)
        found = Pairs.of_keys(np.append(found, keys_of(room.a[:count], room.b[:count], bool(own.reference_rows)))).keys
    return found


@kernel
def _choose_rarest(matrix: Matrix, coded: Array, start: int, stop: int, terms: Array) -> None:
    for row in range(start, stop):
        own, size = terms[row], 0
        for entry in range(matrix.offsets[row], matrix.offsets[row + 1]):
            term = coded[matrix.terms[entry]]
            if term and matrix.values[entry] >= 1 and (size < len(own) or term < own[-1]):
                size = min(size + 1, len(own))
                place = size - 1
                while place > 0 and own[place - 1] > term:
                    own[place], place = own[place - 1], place - 1
                own[place] = term


@kernel
def _list_keys(signatures: _Signatures, partitions: int, partition: int, row_bits: int, keys: Array) -> int:
    """Counts the keys, and writes as many as there is room for. A key has a block's hash, and below that the row."""
    count, shift = 0, np.uint64(row_bits)
    for row, own in enumerate(signatures.terms):
        group = mixed(np.uint64(signatures.groups[row])) if len(signatures.groups) else np.uint64(0)
        for place, term in enumerate(own):
            if not term or term >> _WEIGHT_BITS & (partitions - 1) != partition:
                continue
            for second in own[place : place + 1] if term < signatures.very_rare else own[place + 1 :]:
                if second and count < len(keys):
                    block = mixed(group ^ np.uint64(np.int64(term) << 32 | second))
                    keys[count] = block >> shift << shift | np.uint64(row)
                count += second != 0
    return count


@inlined
def _shared_weight(terms: Array, one: int, other: int) -> int:
    shared, size = 0, terms.shape[1]
    for start in range(0, size, _LANES):
        for their_start in range(0, size, _LANES):
            shared += _sum_shared(terms, one * size + start, other * size + their_start)
    return shared


@operation(types.intp, None, types.intp, types.intp)
def _sum_shared(builder: Any, terms: Any, one: Any, other: Any) -> Any:
    """Sums the weights of the terms that two runs of _LANES have in common, by comparing them in every rotation."""
    kind = ir.VectorType(ir.IntType(32), _LANES)
    ours, theirs = (builder.load(address_of(builder, terms, start, kind), align=4) for start in (one, other))
    is_shared = builder.icmp_unsigned("==", ours, theirs)
    for turn in range(1, _LANES):
        turned = builder.shuffle_vector(theirs, theirs, kind([(lane + turn) % _LANES for lane in range(_LANES)]))
        is_shared = builder.or_(is_shared, builder.icmp_unsigned("==", ours, turned))
    weights = builder.select(is_shared, builder.and_(ours, kind([(1 << _WEIGHT_BITS) - 1] * _LANES)), kind(None))
    lanes = (builder.extract_element(weights, ir.IntType(32)(lane)) for lane in range(_LANES))
    return builder.zext(reduce(builder.add, lanes), ir.IntType(64))


@inlined
def _is_promising(signatures: _Signatures, one: int, other: int) -> bool:
    if signatures.reference_rows and not one < signatures.reference_rows <= other:
        return False
    if one == other or (len(signatures.groups) and signatures.groups[one] != signatures.groups[other]):
        return False  # two blocks can have one hash
    terms = signatures.terms
    shared = _shared_weight(terms, one, other)
    if shared >= signatures.enough or (terms[one, -1] and terms[other, -1]):
        return shared >= signatures.enough
    return 2 * shared >= min(_shared_weight(terms, one, one), _shared_weight(terms, other, other))


@kernel
def _pair_rows(signatures: _Signatures, keys: Array, row_bits: int, done: int, pairs: Pairs) -> tuple[int, int]:
    """Goes on from key `done`, until the keys or the room for pairs run out. Gives how far it came in both."""
    shift, count = np.uint64(row_bits), 0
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
def _weigh_pairs(terms: Array, pairs: Pairs, scores: Array) -> None:
    for pair in range(len(scores)):
        scores[pair] = _shared_weight(terms, pairs.a[pair], pairs.b[pair])
