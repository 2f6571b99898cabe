"""Each row's rarest terms, which are all that an index needs to find its near-duplicates.

Put terms in levels, rarest first, and call a row's squared length from a level onwards its `remaining` mass.
If the first level in which two rows share a term is L, their cosine is at most the root of the product of
their remaining masses at L. So each must still have threshold² left there: the shared term is in the prefix
of both. This is the prefix filter of L2AP (Anastasiu and Karypis, 2014), with levels in place of sorting.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.score import STEP, Vectors, fixed, row_of
from nearkin.engine.selection import document_frequencies
from nearkin.engine.spilling import large_array
from nearkin.engine.team import Team, row_ranges
from nearkin.engine.text.vocabulary import mixed

LEVELS = 64
UNSHARED = 0
"""The level of terms that only one row has. They use up mass, and are never indexed."""

_GAPS = np.array([0, 1, 2, 4, 7, 12, LEVELS])
"""An outline has a row's remaining mass at so many levels before its tail."""
_SHIFT_OF_GAP = 8 * (1 + np.searchsorted(_GAPS, np.arange(LEVELS + 1)))


class Prefixes(NamedTuple):
    matrix: Matrix  # its values are the weights, in float32
    remaining: Array  # float64 (entries): the row's mass from that term's level onwards
    outlines: Array  # int64 (rows): a byte for the level at which the prefix ends, and one for each of _GAPS
    signatures: Array  # uint64 (rows): a bit for each shared term's hash
    levels: Array  # uint8 (terms)


def prefixes_of(vectors: Vectors, threshold: float, team: Team, levels: Array | None = None) -> Prefixes:
    """Rows that are to meet must be cut by the same `levels`. By default, those follow from these rows alone."""
    if levels is None:
        levels = levels_of(document_frequencies(vectors.matrix, vectors.width, team))
    offsets = vectors.matrix.offsets

    def cut(own: tuple[int, int]) -> Prefixes:
        start, stop = own
        rows, room = stop - start, offsets[stop] - offsets[start] + 1
        part = Matrix(np.zeros(rows + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
        prefixes = Prefixes(part, np.empty(room), np.empty(rows, np.int64), np.empty(rows, np.uint64), levels)
        _cut_prefixes(vectors, start, threshold, np.empty(LEVELS + 1, np.int64), prefixes)
        terms, weights, remaining = (array[: part.offsets[-1]].copy() for array in (*part[1:], prefixes.remaining))
        return prefixes._replace(matrix=Matrix(part.offsets, terms, weights), remaining=remaining)

    parts = team.map(cut, row_ranges(offsets, 1 << 18))
    return stack_prefixes(parts, vectors.matrix.rows, sum(len(part.remaining) for part in parts), levels)


def stack_prefixes(parts: Iterable[Prefixes], rows: int, entries: int, levels: Array) -> Prefixes:
    """Copies each part as it comes, so that the parts need not all be in memory."""
    remaining, rest = large_array((2, entries), np.float64)  # as one array, it goes to a file sooner
    matrix = Matrix(np.zeros(rows + 1, np.int64), rest.view(np.int32)[:entries], rest.view(np.float32)[entries:])
    outlines, signatures, start = np.empty(rows, np.int64), np.empty(rows, np.uint64), 0
    for part in parts:
        stop, first = start + part.matrix.rows, matrix.offsets[start]
        own = slice(first, first + len(part.remaining))
        matrix.offsets[start : stop + 1] = first + part.matrix.offsets
        matrix.terms[own], matrix.values[own], remaining[own] = part.matrix.terms, part.matrix.values, part.remaining
        outlines[start:stop], signatures[start:stop], start = part.outlines, part.signatures, stop
    return Prefixes(matrix, remaining, outlines, signatures, levels)


def levels_of(frequencies: Array) -> Array:
    """Each level holds about the same number of the matrix's entries."""
    order = np.argsort(np.minimum(frequencies, 0xFFFF).astype(np.uint16), kind="stable")
    shared = np.where(frequencies > 1, frequencies, 0)[order]
    entries_before = offsets_of(shared)
    levels = np.empty(len(frequencies), np.uint8)
    levels[order] = np.where(shared, 1 + entries_before[:-1] * (LEVELS - 1) // (entries_before[-1] + 1), UNSHARED)
    return levels


@inlined
def least_mass(threshold: float) -> float:
    """A little under the square of the lowest cosine that rounds to the threshold."""
    return max(threshold - 0.55 * STEP, 0.0) ** 2


@inlined
def signature_bit(term: int) -> np.uint64:
    return mixed(np.uint64(term)) >> np.uint64(58)


@inlined
def tail_level(outline: int) -> int:
    return outline & 0xFF


@inlined
def most_remaining(outline: int, level: int) -> float:
    """At least the row's mass from `level` onwards, for a level up to its tail's."""
    return float(((outline >> _SHIFT_OF_GAP[np.uintp(tail_level(outline) - level)] & 0xFF) + 1) / 256)


@inlined
def measure_levels(terms: Array, weights: Array, levels: Array, remaining: Array) -> None:
    """The row's mass from each level onwards, in the fixed point of its square."""
    for level in range(LEVELS + 1):
        remaining[level] = 0
    for entry in range(len(terms)):
        remaining[levels[np.uint32(terms[entry])]] += fixed(weights[entry] ** 2) + 1
    total = 0
    for level in range(LEVELS - 1, -1, -1):
        total += remaining[np.uintp(level)]
        remaining[np.uintp(level)] = total


@kernel
def _cut_prefixes(vectors: Vectors, start: int, threshold: float, remaining: Array, prefixes: Prefixes) -> None:
    part, size = prefixes.matrix, np.uintp(0)
    for place in range(len(part.offsets) - 1):
        terms, weights = row_of(vectors.matrix, start + place)
        measure_levels(terms, weights, prefixes.levels, remaining)
        scale = 1 / max(vectors.squares[start + place], 1)
        tail, signature = 0, np.uint64(0)
        for level in range(LEVELS):
            tail += remaining[level] * scale >= least_mass(threshold)

        for entry in range(len(terms)):
            level = prefixes.levels[np.uint32(terms[entry])]
            shared = (level != UNSHARED) & (weights[entry] != 0)
            signature |= np.uint64(shared) << signature_bit(terms[entry])
            part.terms[size], part.values[size] = terms[entry], weights[entry]
            prefixes.remaining[size] = remaining[level] * scale
            size += np.uintp(shared & (level < tail))
        outline = tail
        for gap in _GAPS:
            mass = remaining[max(tail - gap, UNSHARED + 1)] * scale
            outline |= min(int(mass * 256), 255) << int(_SHIFT_OF_GAP[gap])
        part.offsets[place + 1] = size
        prefixes.outlines[place], prefixes.signatures[place] = outline, signature
