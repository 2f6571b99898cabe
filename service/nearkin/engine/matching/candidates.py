"""Finds the pairs that are worth comparing: each record's nearest, by the TF-IDF cosine of words and 3-grams."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix, stack
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.join import Join
from nearkin.engine.matching.blocking import block_pairs
from nearkin.engine.matching.lists import LONG_TEXT, Lists
from nearkin.engine.matching.pairs import Pairs, keys_of
from nearkin.engine.matching.records import Records
from nearkin.engine.matching.weights import idf
from nearkin.engine.matching.words import MIXED
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.engine.score import unit_vectors
from nearkin.engine.selection import document_frequencies, numbering_of
from nearkin.engine.stages import Stages
from nearkin.engine.text.vocabulary import mixed

CANDIDATES = 10
"""For each record of one list, or of the shorter of two."""
EXHAUSTIVE_PAIRS = 500_000_000
"""With more, or with more letters, only records that share rare words are compared."""
_EXHAUSTIVE_LETTERS = 10_000_000
_FOR_LONGER_LIST = 2
_LOWEST_COSINE = 0.08
_FEW_WORDS = 4
"""A typo can hide most of so short a record, which is then also known by its 3-grams."""
_GRAM_BITS, _THREE_LETTERS = 18, np.uint64((1 << 48) - 1)
_LONG_TEXT_WEIGHT = 0.4
_PARTITION_ROWS = 1 << 14


def words_of(records: Records, rows: Array, terms: int) -> Matrix:
    return _terms_of(records, rows, terms, has_grams=False)


def find_candidates(records: Records, words: Matrix, terms: int, lists: Lists, rows: Array, stages: Stages) -> Pairs:
    """Pairs some ascending rows, which have these `words`: the reference's with the others, or else all with all."""
    reference, own = np.split(rows, [np.searchsorted(rows, lists.reference_rows)])
    pairs = len(reference) * len(own) if lists.reference_rows else len(own) * (len(own) - 1) // 2
    if not pairs:
        return Pairs.of_keys(np.zeros(0, np.int64))
    if pairs > EXHAUSTIVE_PAIRS or len(records.letters) > _EXHAUSTIVE_LETTERS:
        matrix = _terms_of(records, rows, terms, has_grams=True) if len(words.terms) < _FEW_WORDS * len(rows) else words
        groups = None if lists.groups is None else lists.groups[rows]
        found = block_pairs(matrix, terms + (1 << _GRAM_BITS), len(reference), groups, stages)
        return Pairs(rows[found.a].astype(np.int32), rows[found.b].astype(np.int32))
    if not lists.reference_rows:
        return Pairs.of_keys(_nearest(records, terms, lists, rows, None, CANDIDATES, stages))
    shorter, longer = sorted((own, reference), key=len)
    both_ways = CANDIDATES // 2 if len(longer) < 2 * len(shorter) else _FOR_LONGER_LIST
    forth = _nearest(records, terms, lists, np.append(longer, shorter), len(longer), CANDIDATES, stages.during(0, 0.5))
    back = _nearest(records, terms, lists, np.append(shorter, longer), len(shorter), both_ways, stages.during(0.5, 1))
    return Pairs.of_keys(np.append(forth, back))


def _nearest(
    records: Records, terms: int, lists: Lists, rows: Array, corpus_rows: int | None, k: int, stages: Stages
) -> Array:
    """Gives the keys of the pairs. The first `corpus_rows` of the rows are searched, or else all of them."""
    matrix = _terms_of(records, rows, terms, has_grams=True)
    frequencies = document_frequencies(matrix, terms + (1 << _GRAM_BITS), stages.team)
    weights = matrix.values * idf(frequencies[matrix.terms], len(rows))
    matrix = Matrix(matrix.offsets, numbering_of(frequencies > 0)[matrix.terms], weights)
    join = Join.of(unit_vectors(matrix, int(np.count_nonzero(frequencies)), stages.team), corpus_rows, _PARTITION_ROWS)
    if lists.groups is not None:
        join = join.within(lists.groups[rows], stages.during(0, 0))
    found = stack(*(each.get(stages.team) for each in nearest_neighbors(join, k, _LOWEST_COSINE, stages)))
    return keys_of(rows[join.queries.start :].repeat(np.diff(found.offsets)), rows[found.terms], bool(corpus_rows))


def _terms_of(records: Records, rows: Array, terms: int, has_grams: bool) -> Matrix:
    """Lists each row's distinct words, and perhaps its 3-grams, whose hashes are numbered after the words."""
    room = len(records.terms) + has_grams * len(records.letters)
    matrix = Matrix(np.zeros(len(rows) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    _list_terms(records, rows, terms, has_grams, np.zeros(terms + (has_grams << _GRAM_BITS), np.int64), matrix)
    return matrix.head(len(rows))


@inlined
def _add(term: np.int64, weight: float, first: int, size: int, places: Array, matrix: Matrix) -> int:
    place = places[term]
    if first <= place < size and matrix.terms[place] == term:
        matrix.values[place] = max(matrix.values[place], weight)
        return size
    places[term], matrix.terms[size], matrix.values[size] = size, term, weight
    return size + 1


@kernel
def _list_terms(records: Records, rows: Array, terms: int, has_grams: bool, places: Array, matrix: Matrix) -> None:
    fields, size = len(records.kinds), 0
    for place, row in enumerate(rows):
        first = size
        for field, kind in enumerate(records.kinds):
            for word in range(records.values[row * fields + field], records.values[row * fields + field + 1]):
                is_prose = kind == LONG_TEXT and records.traits[word] & 3 != MIXED
                weight = _LONG_TEXT_WEIGHT if is_prose else 1.0
                size = _add(np.int64(records.terms[word]), weight, first, size, places, matrix)
                if has_grams and not is_prose:
                    start, stop = records.starts[word], records.starts[word + 1]
                    window = np.uint64(records.letters[start])
                    for at in range(start + 1, stop + 1):
                        window = window << np.uint64(16) | np.uint64(records.letters[at] if at < stop else 0)
                        term = terms + np.int64(mixed(window & _THREE_LETTERS) >> np.uint64(64 - _GRAM_BITS))
                        size = _add(term, weight, first, size, places, matrix)
        matrix.offsets[place + 1] = size
