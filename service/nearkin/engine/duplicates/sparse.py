"""Finds the duplicates among sparse vectors, through an index of their prefixes."""

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.duplicates.index import Index, Probe, find_matches, insert_all
from nearkin.engine.duplicates.keeping import Matches, Rivals, Verifier, keep_firsts
from nearkin.engine.duplicates.pairs import Shortlist
from nearkin.engine.duplicates.prefixes import Prefixes, prefixes_of
from nearkin.engine.score import Vectors
from nearkin.engine.team import Team

_CHUNK = 2048


class SparseSearch:
    """With a `first_query`, the rows from there on are matched with the earlier rows, and with nothing else."""

    def __init__(self, vectors: Vectors, first_query: int, threshold: float, team: Team) -> None:
        self._vectors, self._first_query, self._threshold = vectors, first_query, threshold
        self._prefixes = prefixes_of(vectors, threshold, team)

    def find_pairs(self, rows: Array, max_pairs: int, suspects: Array, team: Team) -> list[Shortlist]:
        """Searches among these rows, and marks each that may match an earlier one as a suspect."""
        vectors, prefixes, threshold = self._vectors, self._prefixes, self._threshold
        index, queries = Index.empty(prefixes), rows[self._first_query :]
        insert_all(index, prefixes, rows[: self._first_query or None])
        starts = range(0, len(queries), _CHUNK)
        chunks = iter(starts)  # shared by the threads; each gets its chunks in ascending order

        def search(_: int) -> Shortlist:
            probe, found = Probe.of(vectors), Shortlist(threshold, max_pairs, len(queries), vectors.matrix.rows)
            for start in chunks:
                team.report((start / len(queries)) ** 2)
                waiting = queries[start : start + _CHUNK]
                while len(waiting):
                    suspects[waiting], floor = not found.has_all, found.floor(waiting[0])
                    done, found.size = _collect_pairs(
                        waiting, floor, vectors, prefixes, index, probe, suspects, found.pairs, found.size, found.room
                    )
                    waiting = waiting[done:]
                    found.trim()
            return found

        return team.map(search, range(min(team.threads, len(starts))))

    def keep_firsts(self, involved: Array, suspects: Array, verifier: Verifier, matches: Matches, team: Team) -> Rivals:
        vectors, prefixes, threshold = self._vectors, self._prefixes, self._threshold
        return keep_firsts(vectors, prefixes, threshold, involved, suspects, verifier, matches, team, self._first_query)


@kernel
def _collect_pairs(
    rows: Array,
    floor: float,
    vectors: Vectors,
    prefixes: Prefixes,
    index: Index,
    probe: Probe,
    suspects: Array,
    pairs: Array,
    size: int,
    room: int,
) -> tuple[int, int]:
    """Stops once the pairs pass `room`. Gives the number of rows done, and of pairs."""
    for done, row in enumerate(rows):
        if size > room:
            return done, size
        if floor > 1:
            break
        for match in range(find_matches(row, floor, vectors, prefixes, index, probe)):
            pair = pairs[size]
            pair.a, pair.b, pair.score = probe.rows[match], row, probe.scores[match]
            suspects[row] = True
            size += 1
    return len(rows), size
