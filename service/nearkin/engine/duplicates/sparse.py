"""Finds the duplicates among sparse vectors, through an index of their prefixes."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.duplicates.index import Index, Probe, find_matches, insert_all
from nearkin.engine.duplicates.keeping import Matches, Rivals, Verifier, keep_firsts
from nearkin.engine.duplicates.pairs import PAIR
from nearkin.engine.duplicates.prefixes import Prefixes, prefixes_of
from nearkin.engine.score import Vectors
from nearkin.engine.selection import submatrix
from nearkin.engine.team import Team

_ROWS_AT_ONCE, _PAIRS_AT_ONCE = 2048, 1 << 15


class SparseSearch:
    """Searches among some `rows`. With a `first_query`, those from there on are matched with those before it alone."""

    def __init__(self, vectors: Vectors, prefixes: Prefixes, rows: Array, first_query: int, threshold: float) -> None:
        self.vectors, self._prefixes, self._first_query, self._threshold = vectors, prefixes, first_query, threshold
        self._index, self._queries = Index.empty(prefixes), rows[first_query:]
        insert_all(self._index, prefixes, rows[: first_query or None])
        self._idle: list[tuple[Probe, Array]] = []
        """Buffers that partitions have done with. Fresh ones would cost a page fault for nearly every early query."""

    def find_pairs(self, places: range, floor: Callable[[int], float], team: Team) -> Iterator[Array]:
        """Gives the pairs of these of the queries, some at a time. `floor` has the lowest score that a row needs."""
        vectors, queries = self.vectors, self._queries[places.start : places.stop]
        try:
            probe, pairs = self._idle.pop()
        except IndexError:
            probe, pairs = Probe.of(vectors), np.empty(_PAIRS_AT_ONCE + vectors.matrix.rows, PAIR)
        start = 0
        while start < len(queries) and (least := floor(queries[start])) <= 1:
            team.report(start / len(queries))
            rows = queries[start : start + _ROWS_AT_ONCE]
            done, size = _collect_pairs(rows, least, vectors, self._prefixes, self._index, probe, pairs)
            start += done
            yield pairs[:size].copy()
        self._idle.append((probe, pairs))

    def keep_firsts(self, involved: Array, suspects: Array, verifier: Verifier, matches: Matches, team: Team) -> Rivals:
        """Decides on the `involved` rows, which all else knows by their places."""
        vectors, prefixes, terms = self.vectors, self._prefixes, np.arange(self.vectors.width, dtype=np.int32)
        if len(involved) < vectors.matrix.rows:
            # Their terms are numbered anew, so that their index is as small as they are few.
            matrix = submatrix(vectors.matrix, involved, terms, team, np.float64)
            coded = pa.array(matrix.terms).dictionary_encode()
            numbers, terms = coded.indices.to_numpy(zero_copy_only=False, writable=True), coded.dictionary.to_numpy()
            vectors = Vectors(matrix._replace(terms=numbers), vectors.squares[involved], len(terms))
            prefixes = prefixes_of(vectors, self._threshold, team, prefixes.levels[terms])
        first_query, sizes = int(involved.searchsorted(self._first_query)), self._index.room_for(terms)
        return keep_firsts(vectors, prefixes, self._threshold, suspects, verifier, matches, team, first_query, sizes)


@kernel
def _collect_pairs(
    rows: Array, floor: float, vectors: Vectors, prefixes: Prefixes, index: Index, probe: Probe, pairs: Array
) -> tuple[int, int]:
    """Stops once it has enough pairs. Gives the number of rows done, and of pairs."""
    size = 0
    for done, row in enumerate(rows):
        if size > _PAIRS_AT_ONCE:
            return done, size
        for match in range(find_matches(row, floor, vectors, prefixes, index, probe)):
            pair = pairs[size]
            pair.a, pair.b, pair.score = probe.rows[match], row, probe.scores[match]
            size += 1
    return len(rows), size
