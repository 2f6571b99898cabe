"""Counts each document's terms. Each thread takes a shard, and their vocabularies are merged after."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, grown, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.team import SMALLEST_SHARE, Team, row_ranges
from nearkin.engine.text.analyzer import Analyzer
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import Vocabulary
from nearkin.memory import give_memory_back
from nearkin.schema.vectorizer import Vectorizer

BLOCK_BYTES = 1 << 19
"""A block goes through every step while it is still in the processor's cache."""


class Corpus(NamedTuple):
    """Each document's text fields, one after the other."""

    texts: Strings
    field_weights: tuple[float, ...] = (1.0,)

    @property
    def size(self) -> int:
        return self.texts.size // len(self.field_weights)


@dataclass(frozen=True)
class Counts:
    matrix: Matrix  # float32 values
    vocabulary: Vocabulary


def count_terms(corpus: Corpus, options: Vectorizer, team: Team) -> Counts:
    edges = corpus.texts.offsets[:: len(corpus.field_weights)]

    if edges[-1] - edges[0] <= SMALLEST_SHARE:  # a query, where the bookkeeping below would be most of the time
        counter = _Counter(corpus, options)
        return Counts(counter(0, corpus.size), counter.vocabulary)

    def count_shard(start: int, stop: int) -> tuple[list[Matrix], Vocabulary]:
        counter = _Counter(corpus, options)
        blocks = row_ranges(edges[start : stop + 1], BLOCK_BYTES)
        return [counter(start + first, start + last) for first, last in team.tracked(blocks)], counter.vocabulary

    shards, (vocabulary, *others) = zip(*team.share(count_shard, edges), strict=True)
    numberings = [np.arange(vocabulary.size, dtype=np.int32)]
    while others:  # each hash table is freed before the first has to grow
        numberings.append(vocabulary.add(Tokens.whole(others.pop(0).terms())))

    offsets = offsets_of(np.concatenate([np.diff(block.offsets) for blocks in shards for block in blocks]))
    matrix = Matrix(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32))
    starts = offsets_of(np.array([sum(len(block.terms) for block in blocks) for blocks in shards]))

    def move_shard(shard: int) -> None:
        blocks, at = shards[shard], int(starts[shard])
        while blocks:  # each block is freed once it has moved
            at = _move(blocks.pop(0), numberings[shard], matrix, at)

    team.map(move_shard, range(len(shards)))
    give_memory_back(matrix.terms.nbytes + matrix.values.nbytes)  # the blocks were as large
    return Counts(matrix, vocabulary)


class _Counter:
    def __init__(self, corpus: Corpus, options: Vectorizer) -> None:
        self.vocabulary = Vocabulary()
        self._texts = corpus.texts
        self._field_weights = np.array(corpus.field_weights, np.float64)
        self._analyze = Analyzer(options)
        self._places = np.zeros(0, np.uint32)

    def __call__(self, start: int, stop: int) -> Matrix:
        fields = len(self._field_weights)
        tokens = self._analyze(self._texts.piece(start * fields, stop * fields))
        numbers = self.vocabulary.add(tokens)
        self._places = grown(self._places, self.vocabulary.size)
        room = len(numbers) + 1
        block = Matrix(np.zeros(stop - start + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float64))
        _tally(numbers, tokens.offsets, self._field_weights, self._places, block)
        entries = block.offsets[-1]
        return Matrix(block.offsets, block.terms[:entries].copy(), block.values[:entries].astype(np.float32))


@kernel
def _tally(numbers: Array, offsets: Array, field_weights: Array, places: Array, block: Matrix) -> None:
    """`places` says where each term's entry is. A stale place gives itself away, so it is never cleared."""
    size, text = np.uintp(0), 0
    for row in range(len(block.offsets) - 1):
        first = size
        for weight in field_weights:
            for token in range(np.uintp(offsets[text]), np.uintp(offsets[text + 1])):
                term = numbers[token]
                place = min(np.uintp(places[np.uint32(term)]), size)
                # Whether a term is new cannot be predicted, so this computes where others would branch.
                seen = (place >= first) & (place < size) & (block.terms[place] == term)
                block.terms[size], block.values[size] = term, 0.0
                place = size - (size - place) * np.uintp(seen)
                block.values[place] += weight
                places[np.uint32(term)] = place
                size += np.uintp(not seen)
            text += 1
        block.offsets[row + 1] = size


@kernel
def _move(block: Matrix, numbering: Array, matrix: Matrix, at: int) -> int:
    terms, values = matrix.terms[at:], matrix.values[at:]
    for entry in range(len(block.terms)):
        terms[entry] = numbering[np.uint32(block.terms[entry])]
        values[entry] = block.values[entry]
    return at + len(block.terms)
