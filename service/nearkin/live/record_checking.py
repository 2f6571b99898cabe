"""`check` with a matcher: the index finds each record's candidates, and the matcher decides among them."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.analyses.match.either_side import columns_of_either_side, compared_headings, has_reference_headings
from nearkin.analyses.model import Model
from nearkin.documents.against import naming_other_side
from nearkin.documents.intake import Intake
from nearkin.engine.arrays import Array
from nearkin.engine.matching.candidates import CANDIDATES
from nearkin.engine.matching.linkage import match_candidates
from nearkin.engine.matching.lists import Lists, Rules
from nearkin.engine.matching.pairs import Pairs
from nearkin.engine.team import Team
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN
from nearkin.live.candidates import Candidates, Searcher
from nearkin.live.checking import check_size, id_taken
from nearkin.live.collection import LiveCollection
from nearkin.live.views import records_columns
from nearkin.schema.errors import shown
from nearkin.schema.lookups import CheckOptions
from nearkin.settings import usable_cores

_AT_ONCE = 2000
"""So many records are decided together, which bounds the memory that their candidates take."""
_SAMPLE = 100
"""So many stored records show which headings the collection has."""
_ODDS, _ODDS_WITHIN_ONE_SIDE = 0.5, 0.02
"""A new record's prior odds of having a match are at most these. The second holds within one request under a matcher
of two lists, since a record is far more often in the other list than twice in its own."""


class _Decisions(NamedTuple):
    """Has pairs by the checked record's place, and then by falling probability."""

    places: Array
    rows: Array  # of the collection, or earlier places of the request
    scores: Array
    probability: Array
    evidence: Array
    is_accepted: Array


def check_records(
    live: LiveCollection, intake: Intake, options: CheckOptions, model: Model
) -> tuple[list[dict[str, Any]], list[int]]:
    """Gives the answer's rows, and the places of the records that are new."""
    check_size(len(intake), options.k)
    live.require_within(options.within)
    _require_compared_fields(live)
    if not len(intake):
        return [], []
    compared_headings(intake.documents, list(live.view.compared))  # refuses records that lack a column
    request = _Request(live, intake, options, model)
    request.match_with_collection()
    request.match_with_each_other()
    if options.add:
        request.require_free_ids()
    return request.rows, np.flatnonzero(request.are_new()).tolist()


class _Request:
    """Some records that are being checked, and the `rows` of their answer so far."""

    def __init__(self, live: LiveCollection, intake: Intake, options: CheckOptions, model: Model) -> None:
        self._live, self._options, self._model, self._team = live, options, model, Team(usable_cores())
        self._fields, self._ids = list(live.view.compared), intake.ids()
        self._columns = columns_of_either_side(intake.documents, self._fields, is_reference=False)
        self._searcher = Searcher(intake.documents, self._columns, options.within, self._team)
        self._pool = max(CANDIDATES, options.k)
        stored = live.rows_of(Tokens.whole(Strings.of(intake.documents.id_keys()).piece()))
        self._own_rows = np.where(intake.unnamed, UNKNOWN, stored)
        # Two lists number their records independently, so there an id says nothing about the record.
        self._selves = self._own_rows if model.about["lists"] == 1 else np.full(len(intake), UNKNOWN)
        self._is_matched = np.zeros(len(intake), np.bool_)
        self.rows = [self._unmatched(place) for place in range(len(intake))]

    def are_new(self) -> Array:
        are_new: Array = ~self._is_matched & (self._own_rows == UNKNOWN)
        return are_new

    def match_with_collection(self) -> None:
        for places in _in_batches(np.arange(len(self.rows))):
            found = self._searcher.in_collection(self._live, places, self._selves, self._pool)
            decisions = self._decide(found, are_stored=True)
            for pair in np.flatnonzero(decisions.is_accepted).tolist():
                if not self._is_matched[decisions.places[pair]]:
                    self._set_match(decisions, pair, self._live.documents.id(decisions.rows[pair]))
            if self._options.k:
                self._list_similar(decisions, list(map(self._live.documents.id, decisions.rows.tolist())))

    def match_with_each_other(self) -> None:
        """Matches each record that is left with the earlier ones that stay, as if each were checked in its turn."""
        if len(self.rows) == 1:
            return
        originals = np.full(len(self.rows), UNKNOWN)
        asking, resting = np.flatnonzero(~self._is_matched), np.zeros(0, np.int64)
        # A large group fills its members' candidates, and so falls into parts. Further rounds join those.
        while len(asking):
            stays = self._staying()
            stays[resting] = False
            taken = self._match_with_earlier(asking, stays, originals)
            orphans = np.flatnonzero((originals != UNKNOWN) & self._is_matched[originals])
            self._is_matched[orphans], originals[orphans] = False, UNKNOWN
            for place in orphans.tolist():
                self.rows[place] |= self._unmatched(place)
            # Those whose original proved a repeat are no candidates for a round, or they would form a part again.
            asking, resting = np.unique(np.concatenate([taken, orphans, resting])), orphans
            asking = asking[~self._is_matched[asking]]
        for places in _in_batches(np.arange(len(self.rows))) if self._options.k else []:
            decisions = self._decide(self._searcher.in_request(places, self._staying(), self._pool), are_stored=False)
            self._list_similar(decisions, [self._ids[row] for row in decisions.rows.tolist()])

    def require_free_ids(self) -> None:
        """Refuses a record that is neither a repeat nor stored already, and whose id another one has."""
        if len(places := np.flatnonzero(~self._is_matched & (self._own_rows != UNKNOWN))):
            rows = self._own_rows[places]
            for sent, stored in zip(self._columns, self._stored_columns(rows), strict=True):
                differs = np.not_equal(sent.take(places).to_numpy(False), stored.to_numpy(False))
                if differs.any():
                    raise id_taken(self._live, int(rows[differs.argmax()]), "record")

    def _staying(self) -> Array:
        stays: Array = ~self._is_matched & (self._selves == UNKNOWN)
        return stays

    def _match_with_earlier(self, asking: Array, stays: Array, originals: Array) -> Array:
        """Gives the places of the records that were in any accepted pair, unless no record found its original."""
        is_paired, matched = np.zeros(len(self.rows), np.bool_), self._is_matched.sum()
        for places in _in_batches(asking):
            decisions = self._decide(self._searcher.in_request(places, stays, CANDIDATES), are_stored=False)
            for pair in np.flatnonzero(decisions.is_accepted).tolist():
                place, earlier = decisions.places[pair], decisions.rows[pair]
                is_paired[place] = is_paired[earlier] = True
                if not self._is_matched[place] and not self._is_matched[earlier]:
                    originals[place] = earlier
                    self._set_match(decisions, pair, self._ids[earlier])
        return np.flatnonzero(is_paired & (self._is_matched.sum() > matched))

    def _decide(self, found: Candidates, are_stored: bool) -> _Decisions:
        """The matcher weighs each record's CANDIDATES nearest, so `k` changes no decision. Any others have NaN."""
        pairs, is_weighed = len(found.places), found.ranks() < CANDIDATES
        probability, evidence = np.where(is_weighed, 0.0, np.nan), np.zeros((pairs, len(self._fields)))
        is_accepted = np.zeros(pairs, np.bool_)
        if len(weighed := np.flatnonzero(is_weighed)):
            rows, b = np.unique(found.rows[weighed], return_inverse=True)
            places, a = np.unique(found.places[weighed], return_inverse=True)
            others = self._stored_columns(rows) if are_stored else [column.take(rows) for column in self._columns]
            both = zip(others, self._columns, strict=True)
            columns = [pa.concat_arrays([other, own.take(places)]) for other, own in both]
            lists = Lists(columns, [field.kind for field in self._fields], len(rows))
            given = Pairs((a + len(rows)).astype(np.int32), b.astype(np.int32))
            rules = Rules(self._options.min_probability)
            odds = _ODDS if are_stored or self._model.about["lists"] == 1 else _ODDS_WITHIN_ONE_SIDE
            decided = match_candidates(lists, given, rules, self._model.matcher, odds, self._team)
            probability[weighed], evidence[weighed], is_accepted[weighed] = decided
        order = np.lexsort((-probability, found.places))
        return _Decisions(*(each[order] for each in (*found, probability, evidence, is_accepted)))

    def _stored_columns(self, rows: Array) -> list[pa.Array]:
        return records_columns(self._live.documents.records(rows), len(self._fields))

    def _unmatched(self, place: int) -> dict[str, Any]:
        return {"id": self._ids[place], "duplicate_of": None, "score": None, "probability": None, "evidence": None}

    def _set_match(self, decisions: _Decisions, pair: int, other_id: Any) -> None:
        place = decisions.places[pair]
        self._is_matched[place] = True
        self.rows[place] |= {"duplicate_of": other_id, **self._reasons(decisions, pair)}

    def _list_similar(self, decisions: _Decisions, ids: list[Any]) -> None:
        for row in self.rows:
            row.setdefault("similar", [])
        for pair, place in enumerate(decisions.places.tolist()):
            self.rows[place]["similar"].append({"id": ids[pair], **self._reasons(decisions, pair)})
        for place in np.unique(decisions.places).tolist():
            similar = self.rows[place]["similar"]
            similar.sort(key=lambda each: (each["probability"] is None, -(each["probability"] or 0), -each["score"]))
            del similar[self._options.k :]

    def _reasons(self, decisions: _Decisions, pair: int) -> dict[str, Any]:
        score, probability = float(decisions.scores[pair]), float(decisions.probability[pair])
        if np.isnan(probability):
            return {"score": score, "probability": None, "evidence": None}
        weights = zip(self._fields, decisions.evidence[pair].tolist(), strict=True)
        evidence = {field.name: round(weight, 2) for field, weight in weights}
        return {"score": score, "probability": round(probability, 6), "evidence": evidence}


def _require_compared_fields(live: LiveCollection) -> None:
    """If the collection had its fields under other names, everything would pass for new."""
    alive = live.index.alive
    if len(rows := np.flatnonzero(alive[:_SAMPLE]) if alive[:_SAMPLE].any() else np.flatnonzero(alive)[:_SAMPLE]):
        with naming_other_side(f"the collection {shown(live.settings.name)}"):
            has_reference_headings(
                live.documents.names(rows), list(live.view.compared), is_reference=True, may_lack=True
            )


def _in_batches(places: Array) -> list[Array]:
    return [places[start : start + _AT_ONCE] for start in range(0, len(places), _AT_ONCE)]
