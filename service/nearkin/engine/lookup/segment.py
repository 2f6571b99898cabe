"""The large, immutable part of an index: many documents' counts, and their postings.

A posting holds an *impact*: the term's tf as a byte, rounded up. It has no idf in it, so no write outdates it.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.score import row_of
from nearkin.engine.selection import DROPPED, document_frequencies, numbering_of, term_totals
from nearkin.engine.team import Team, row_ranges
from nearkin.engine.text.counting import Counts
from nearkin.engine.text.vocabulary import TermTable
from nearkin.engine.weighting import BM25, BM25_IDF, Scheme, length_and_highest, term_frequency
from nearkin.schema.vectorizer import TF_CONSTANTS, Vectorizer

COSINE, KEYWORDS = range(2)
"""The two ways to rank. Each has its own impacts."""
CHUNK = 256
"""Rows are scanned this many at a time."""
COMMON_SHARE = 1 / 16
"""From this share of the documents, a term is cheaper as a dense column than as postings."""
_ENTRIES_AT_ONCE = 1 << 20

Schemes = tuple[Scheme, Scheme]


class Postings(NamedTuple):
    offsets: Array  # int64 (terms + 1)
    rows: Array  # uint32 (postings)
    impacts: Array  # uint8 (2, postings)
    column_of: Array  # int32 (terms): a common term's dense column, or DROPPED
    columns: Array  # uint8 (2, common terms, rows padded to CHUNK)


class Segment(NamedTuple):
    counts: Matrix
    postings: Postings
    terms: TermTable
    frequencies: Array
    totals: Array


def schemes_of(options: Vectorizer, documents: int, total_length: float) -> Schemes:
    cosine = Scheme.of(options, documents, total_length)
    k1, b = (cosine.k1, cosine.b) if cosine.tf == BM25 else (TF_CONSTANTS["k1"][1], TF_CONSTANTS["b"][1])
    return cosine, cosine._replace(tf=BM25, idf=BM25_IDF, k1=k1, b=b)


def padded(rows: int) -> int:
    return -(-rows // CHUNK) * CHUNK


def build_segment(counts: Counts, options: Vectorizer, team: Team) -> Segment:
    matrix, width = counts.matrix, counts.vocabulary.size
    frequencies, totals = document_frequencies(matrix, width, team), term_totals(matrix, width)
    common = frequencies > max(CHUNK / 8, COMMON_SHARE * matrix.rows)
    offsets = offsets_of(np.where(common, 0, frequencies))
    postings = Postings(
        offsets,
        np.empty(offsets[-1], np.uint32),
        np.empty((2, offsets[-1]), np.uint8),
        numbering_of(common),
        np.zeros((2, common.sum(), padded(matrix.rows)), np.uint8),
    )
    schemes, ends = schemes_of(options, matrix.rows, float(totals.sum())), offsets[:-1].copy()
    for start, stop in row_ranges(matrix.offsets, _ENTRIES_AT_ONCE):
        block = matrix.block(start, stop)
        _transpose(block, start, impacts_of(block, schemes), ends, postings)
    return Segment(matrix, postings, counts.vocabulary.table, frequencies, totals)


def impacts_of(counts: Matrix, schemes: Schemes) -> Array:
    impacts = np.empty((2, len(counts.terms)), np.uint8)
    _impacts(counts, schemes, impacts)
    return impacts


@inlined
def impact_unit(length: float, highest: float, scheme: Scheme) -> float:
    """The tf that an impact of 1 stands for in a row."""
    return term_frequency(highest, length, highest, scheme) / 255


@kernel
def _impacts(counts: Matrix, schemes: Schemes, impacts: Array) -> None:
    for row in range(len(counts.offsets) - 1):
        own = row_of(counts, row)[1]
        length, highest = length_and_highest(own)
        for way in range(2):
            unit = impact_unit(length, highest, schemes[way])
            for entry, count in enumerate(own):
                tf = term_frequency(np.float64(count), length, highest, schemes[way])
                impacts[way, counts.offsets[row] + entry] = min(255, math.ceil(tf / unit))


@kernel
def _transpose(counts: Matrix, first_row: int, impacts: Array, ends: Array, postings: Postings) -> None:
    for row in range(len(counts.offsets) - 1):
        for entry in range(counts.offsets[row], counts.offsets[row + 1]):
            term = counts.terms[entry]
            column = postings.column_of[term]
            for way in range(2):
                if column == DROPPED:
                    postings.impacts[way, ends[term]] = impacts[way, entry]
                else:
                    postings.columns[way, column, first_row + row] = impacts[way, entry]
            if column == DROPPED:
                postings.rows[ends[term]] = first_row + row
                ends[term] += 1
