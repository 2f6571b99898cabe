"""`check`: which of some documents the collection has already, or the request itself."""

import re
from collections.abc import Iterator
from functools import cache, reduce
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.documents.columns import group_keys, group_numbers
from nearkin.documents.fields import Document, decode_document, field_values, texts_of
from nearkin.documents.intake import Intake
from nearkin.documents.left_out import disagreeing_fields, texts_to_verify, verified_texts
from nearkin.engine.arrays import Array
from nearkin.engine.duplicates.keeping import KEPT, Matches
from nearkin.engine.join import blocked
from nearkin.engine.lookup.queries import Comparer, query_at
from nearkin.engine.lookup.segment import COSINE
from nearkin.engine.score import Vectors
from nearkin.engine.team import ALONE, Team
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN
from nearkin.engine.verification.review import MOST_CONFLICTS, Review, review_pairs
from nearkin.engine.verification.wording import Wording, read_wording
from nearkin.formats.json_text import TEXT
from nearkin.formats.overlap import in_order
from nearkin.live.collection import LiveCollection
from nearkin.live.fields import bytes_at
from nearkin.live.repeats import match_repeats
from nearkin.live.views import corpus_of
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.lookups import MOST_HITS, MOST_QUERIES, CheckOptions
from nearkin.settings import limits, usable_cores

_IN_COLLECTION = -2
_FIRST_POOL = 2
"""So many nominees are found at first. One may be the document itself."""
_AT_ONCE = 2000
"""Documents, whose nominees are read and verified together."""


class _Nominee(NamedTuple):
    place: int  # in the request
    row: int  # in the collection
    score: float


def check(live: LiveCollection, intake: Intake, options: CheckOptions) -> tuple[list[dict[str, Any]], list[int]]:
    """Gives the answer's rows, and the places of the documents that are new."""
    check_size(len(intake), options.k)
    live.require_within(options.within)
    request = _Request(live, intake, options)
    request.match_with_collection()
    if options.k:
        request.list_similar_in_collection()
    if len(intake) > 1:
        request.match_with_each_other()
    return request.rows, np.flatnonzero(request.are_new()).tolist()


class _Request:
    """Some documents that are being checked, and the `rows` of their answer so far."""

    def __init__(self, live: LiveCollection, intake: Intake, options: CheckOptions) -> None:
        self._live, self._options, self._fields = live, options, TextField.parse_all(intake.text_fields)
        self._verifies = live.settings.vectorizer.verifies(options.verify)
        self._team, self._sent = Team(usable_cores()), intake.documents
        self._json = cache(lambda: Strings.of(intake.documents.json()))
        self._groups = self._sent_groups(options.within)
        self._id_field = options.id_field or live.settings.id_field
        self._disagreeing = disagreeing_fields([self._id_field or "id", *(field.name for field in self._fields)])
        self._twins: dict[int, dict[str, int]] = {}
        self._matches = Matches.none(len(intake))
        self.rows: list[dict[str, Any]] = [{"id": id, "duplicate_of": None, "score": None} for id in intake.ids()]
        stored = live.rows_of(Tokens.whole(Strings.of(self._sent.id_keys()).piece()))
        self._own_rows = np.where(intake.unnamed, UNKNOWN, stored)

        for place in np.flatnonzero(self._own_rows != UNKNOWN).tolist() if options.add else []:
            _require_same_text(live, int(self._own_rows[place]), texts_of([self._document(place)], self._fields))
        counts = live.index.count(corpus_of(self._sent.texts(self._fields), self._fields), self._team)
        # Unseen words count under every preset: or a new text would pass for the few known words in it.
        self._vectors = live.index.vectors(counts, with_unseen=True)

    def are_new(self) -> Array:
        are_new: Array = (self._matches.duplicate_of == KEPT) & (self._own_rows == UNKNOWN)
        return are_new

    def match_with_collection(self) -> None:
        """Other threads search ahead, while this one verifies in Python."""
        threshold, (matrix, squares, width) = self._options.threshold, self._vectors

        def nominate(start: int) -> dict[int, Iterator[_Nominee]]:
            own = slice(start, start + _AT_ONCE)
            vectors = Vectors(matrix.block(own.start, own.stop), squares[own], width)
            hits, found = self._live.index.best_of_each(vectors, _FIRST_POOL, threshold, ALONE)
            return {
                start + at: self._nominees(start + at, threshold, _FIRST_POOL, hits[at, : found[at]])
                for at in np.flatnonzero(found > (hits["row"][:, 0] == self._own_rows[own])).tolist()
            }

        for waiting in in_order(nominate, range(0, matrix.rows, _AT_ONCE), self._team.threads):
            self._settle(waiting)

    def _settle(self, waiting: dict[int, Iterator[_Nominee]]) -> None:
        """Verifies each document's closest nominee, and goes on to the next ones only where that one conflicts."""
        step = 1
        while nominees := [nominee for own in waiting.values() for nominee in islice(own, step)]:
            ours = [self._document(nominee.place) for nominee in nominees]
            theirs = [self._live.documents.document(nominee.row) for nominee in nominees]
            (agrees, conflicts), settled = self._verify(nominees, ours, theirs), set()
            for number, (place, row, score) in enumerate(nominees):
                if place not in waiting or place in settled:
                    continue
                other, met = self._live.documents.id(row), len(self.rows[place].get("conflicts", ()))
                if agrees[number]:
                    self._matches.duplicate_of[place], self._matches.scores[place] = _IN_COLLECTION, score
                    self._set_match(place, other, score, self._disagreeing(ours[number], theirs[number]))
                elif met < MOST_CONFLICTS:
                    self._add_conflict(place, other, score, conflicts[number])
                if agrees[number] or met >= MOST_CONFLICTS:
                    del waiting[place]
                elif met + 1 == MOST_CONFLICTS:
                    waiting[place] = self._copies(place, row) if score == 1 else iter(())
                    settled.add(place)
            step = MOST_CONFLICTS - 1

    def list_similar_in_collection(self) -> None:
        pool = self._options.k + 1
        hits, found = self._live.index.best_of_each(self._vectors, pool, 0.0, self._team)
        for place, row in enumerate(self.rows):
            closest = islice(self._nominees(place, 0.0, pool, hits[place, : found[place]]), self._options.k)
            row["similar"] = [{"id": self._live.documents.id(each.row), "score": each.score} for each in closest]

    def match_with_each_other(self) -> None:
        options, matches = self._options, self._matches
        vectors = blocked(self._vectors, group_numbers(self._groups)) if options.within else self._vectors

        def read(places: Array) -> Wording:
            return self._read(verified_texts(self._sent.take(places), self._fields, self._id_field))

        conflicts = match_repeats(vectors, options.threshold, matches, read if self._verifies else None, self._team)
        for place in np.flatnonzero(matches.duplicate_of >= 0).tolist():
            original = matches.duplicate_of[place]
            fields = self._disagreeing(self._document(place), self._document(original))
            self._set_match(place, self.rows[original]["id"], float(matches.scores[place]), fields)
        if conflicts:
            columns = (column.tolist() for column in conflicts[:3])
            for place, rival, score, details in zip(*columns, _by_pair(conflicts.review).values(), strict=True):
                self._add_conflict(place, self.rows[rival]["id"], score, details)
        if self._options.k:
            self._list_similar_in_request(vectors)

    def _list_similar_in_request(self, vectors: Vectors) -> None:
        """Adds the earlier documents that stay, as if each had been checked and stored in its turn."""
        comparer, k, is_new = Comparer(vectors), self._options.k, self.are_new()
        for place, row in enumerate(self.rows):
            scores = comparer.scores_with(place, place) * is_new[:place]
            best = np.argsort(-scores, kind="stable")[:k].tolist()
            earlier = [{"id": self.rows[other]["id"], "score": float(scores[other])} for other in best if scores[other]]
            row["similar"] = sorted(row["similar"] + earlier, key=lambda each: -each["score"])[:k]

    def _nominees(self, place: int, min_score: float, pool: int, hits: Array | None = None) -> Iterator[_Nominee]:
        """Gives the stored documents of the same group, the closest first. `hits` are the best `pool` of all groups."""
        live, group, within, given = self._live, self._groups[place], self._options.within, 0
        own_row = int(self._own_rows[place])
        while group is not None:
            is_filtered = hits is None or not within
            if hits is None:
                query, passing = query_at(live.index, self._vectors, place), self._stored_in_group(place)
                hits = live.index.best(query, COSINE, pool, min_score, passing)
            for row, score, _ in hits[given:].tolist():
                if is_filtered or _groups([live.documents.document(row)], within or []) == [group]:
                    given += 1
                    if row != own_row:
                        yield _Nominee(place, row, score)
            if len(hits) < pool:
                break
            pool, hits = pool * 16 if is_filtered else pool, None

    def _stored_in_group(self, place: int) -> Array | None:
        if not (within := self._options.within):
            return None
        document, stored = self._document(place), self._live.documents
        return reduce(np.logical_and, [stored.in_group(name, field_values([document], name)[0]) for name in within])

    def _copies(self, place: int, twin: int) -> Iterator[_Nominee]:
        """Gives the stored document with the same words, if any, among however many have the same vector as `twin`."""
        if twin not in self._twins:
            rows = [nominee.row for nominee in self._nominees(place, 1.0, _FIRST_POOL)][::-1]
            texts = self._texts([], list(map(self._live.documents.document, rows)))
            self._twins[twin] = dict(zip(map(_words, texts), rows, strict=True))
        row = self._twins[twin].get(_words(self._texts([self._document(place)], [])[0]))
        if row is not None and row != self._own_rows[place]:
            yield _Nominee(place, row, 1.0)

    def _verify(
        self, nominees: list[_Nominee], ours: list[Document], theirs: list[Document]
    ) -> tuple[list[bool], dict[int, dict[str, str]]]:
        """Says whether each pair agrees, and gives the details of the conflicts by their numbers."""
        agrees, texts = np.ones(len(nominees), np.bool_), self._texts(ours, theirs) if self._verifies else []
        pairs = enumerate(zip(texts, texts[len(ours) :], strict=False))
        # Plain copies are the usual case, and reading takes longer than the rest of a check.
        if not (unlike := [number for number, (sent, stored) in pairs if sent != stored]):
            return agrees.tolist(), {}
        places, rows = np.array([nominees[number][:2] for number in unlike]).T
        _, firsts, codes = np.unique(np.append(places, len(self.rows) + rows), return_index=True, return_inverse=True)
        chosen = np.append(unlike, np.add(unlike, len(ours)))[firsts].tolist()
        wording = self._read(pa.array([texts[number] for number in chosen], TEXT))
        review = review_pairs(wording, codes[len(unlike) :], codes[: len(unlike)], self._options.threshold, ALONE)
        agrees[unlike] = review.agrees
        return agrees.tolist(), {unlike[number]: details for number, details in _by_pair(review).items()}

    def _texts(self, sent: list[Document], stored: list[Document]) -> list[str]:
        texts = texts_to_verify(sent, self._fields, self._id_field)
        return texts + texts_to_verify(stored, self._live.text_fields, self._live.settings.id_field)

    def _read(self, texts: pa.Array) -> Wording:
        return read_wording(texts, self._live.settings.vectorizer, self._team)

    def _document(self, place: int) -> Document:
        """Python sees only the documents that have a match, which are most often few."""
        document: Document = decode_document(bytes_at(self._json(), place))
        return document

    def _sent_groups(self, within: list[str] | None) -> list[str | None]:
        if within is None:
            return [""] * len(self._sent)
        return [group for documents in self._sent.decoded() for group in _groups(documents, within)]

    def _set_match(self, place: int, other_id: Any, score: float, disagreements: list[str]) -> None:
        row = self.rows[place]
        row.pop("disagreements", None)
        row["duplicate_of"], row["score"] = other_id, score
        if disagreements:
            row["disagreements"] = disagreements

    def _add_conflict(self, place: int, other: Any, score: float, details: dict[str, str]) -> None:
        """The engine has the earlier text first, and the answer the checked one."""
        row = self.rows[place]
        texts = {"reason": details["reason"], "a_text": details["b_text"], "b_text": details["a_text"]}
        row.setdefault("conflicts", []).append({"a": row["id"], "b": other, "score": score, **texts})
        row["conflicts"].sort(key=lambda conflict: -conflict["score"])


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _by_pair(review: Review) -> dict[int, dict[str, str]]:
    return dict(zip(review.conflicts.tolist(), pa.table(review.details).to_pylist(), strict=True))


def check_size(documents: int, k: int) -> None:
    limits().check_k(k)
    if k and (documents > MOST_QUERIES or documents * k > MOST_HITS):
        detail = f"`k`: With it, a check takes {MOST_QUERIES:,} documents, and gives {MOST_HITS:,} similar ones in all."
        raise Problem(Code.RESULT_TOO_LARGE, f"{detail} Send fewer, or run a neighbors job with `against`.")


def _groups(documents: list[Document], within: list[str]) -> list[str | None]:
    return group_keys([field_values(documents, name) for name in within])


def _require_same_text(live: LiveCollection, row: int, texts: list[str]) -> None:
    if texts_of([live.documents.document(row)], live.text_fields) != texts:
        raise id_taken(live, row, "text")


def id_taken(live: LiveCollection, row: int, what: str) -> Problem:
    detail = f"The id {shown(msgspec.json.decode(live.documents.id(row)))} is taken by another {what}."
    return Problem(Code.CONFLICT, f"{detail} Nothing was stored. To replace it, POST it to .../documents.")
