"""Finds the records that are nearest to those of a `check`, in the collection and earlier in the request."""

from collections.abc import Callable
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.documents.columns import groups_of
from nearkin.documents.field_columns import distinct_values
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.lookup.index import Index
from nearkin.engine.lookup.segment import build_segment
from nearkin.engine.team import Team
from nearkin.engine.text.counting import count_terms
from nearkin.live.collection import LiveCollection
from nearkin.live.views import TRIGRAMS, records_corpus


class Candidates(NamedTuple):
    """Has pairs by the checked record's place, and then by falling score."""

    places: Array
    rows: Array
    scores: Array

    def only(self, chosen: Array) -> "Candidates":
        return Candidates(*(each[chosen] for each in self))

    def ranks(self) -> Array:
        """Counts each record's candidates from 0."""
        ranks: Array = np.arange(len(self.places)) - np.searchsorted(self.places, self.places)
        return ranks


class Searcher:
    """Searches for the records of one request. With `within`, a record meets only those of its own group."""

    def __init__(self, sent: Documents, columns: list[pa.Array], within: list[str] | None, team: Team) -> None:
        self._columns, self._team = columns, team
        within_columns = {name: sent.column(name) for name in within or []}
        self._within = {name: distinct_values(column) for name, column in within_columns.items()}
        self._groups, self._is_alone = np.zeros(len(sent), np.int64), np.zeros(len(sent), np.bool_)
        if within:
            self._groups, self._is_alone = groups_of([[column] for column in within_columns.values()])

    def in_collection(self, live: LiveCollection, places: Array, selves: Array, k: int) -> Candidates:
        """`selves` has each record's own row in the collection, which is left out."""

        def in_group_of(place: int) -> Array | None:
            masks = [live.documents.in_group(name, values[at[place]]) for name, (values, at) in self._within.items()]
            return reduce(np.logical_and, masks) if masks else None

        found = self._nearest(live.index, places, k + 1, in_group_of)
        found = found.only(found.rows != selves[found.places])
        return found.only(found.ranks() < k)

    def in_request(self, places: Array, stays: Array, k: int) -> Candidates:
        """Gives those of each record's nearest that come before it. Only records that stay are looked at."""
        # Twice as many are found, since half of them come later.
        found = self._nearest(self._index, places, 2 * k + 1, lambda at: stays & (self._groups == self._groups[at]))
        found = found.only(found.rows < found.places)
        return found.only(found.ranks() < k)

    @cached_property
    def _index(self) -> Index:
        counts = count_terms(records_corpus(self._columns), TRIGRAMS, self._team)
        return Index(build_segment(counts, TRIGRAMS, self._team), TRIGRAMS)

    def _nearest(self, index: Index, places: Array, k: int, passing: Callable[[int], Array | None]) -> Candidates:
        """Searches once for each group, among the rows that are `passing` for one of its records."""
        places = places[~self._is_alone[places]]
        if not len(places):
            return Candidates(places, places, np.zeros(0))
        places = places[np.argsort(self._groups[places], kind="stable")]
        counts = index.count(records_corpus([column.take(places) for column in self._columns]), self._team)
        vectors, parts = index.vectors(counts, with_unseen=True), []
        edges = [*np.unique(self._groups[places], return_index=True)[1].tolist(), len(places)]
        for start, stop in pairwise(edges):
            own = vectors._replace(matrix=vectors.matrix.between(start, stop), squares=vectors.squares[start:stop])
            hits, found = index.best_of_each(own, k, 0.0, self._team, passing(places[start]))
            hits = hits[np.arange(k) < found[:, None]]
            parts.append((places[start:stop].repeat(found), hits["row"], hits["score"]))
        nearest = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        return nearest.only(np.argsort(nearest.places, kind="stable"))
