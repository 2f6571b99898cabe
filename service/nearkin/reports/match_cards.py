"""Records side by side, field by field, as the report of a match job shows them."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.analyses.match.fields import ComparedField, canonical_columns
from nearkin.analyses.match.fields.reading import column_texts
from nearkin.documents.attachment import documents_in
from nearkin.documents.results import Results
from nearkin.documents.table import Documents
from nearkin.engine.matching.lists import Kind
from nearkin.reports.excerpts import shortened, shown_id
from nearkin.reports.match_values import marked, plain
from nearkin.reports.passages import Passage
from nearkin.schema.matching import MatchJob
from nearkin.schema.tables import EVIDENCE, MERGED_DOCUMENTS

MOST_FIELDS, MOST_MEMBERS = 12, 3
_LINE = 160
_SURE = 0.005


class Record(NamedTuple):
    id: str
    values: tuple[str, ...]
    """One for each compared field."""
    spellings: tuple[str | None, ...]
    """The same in their canonical spelling, in which two forms of one date or phone number are equal."""


class PairRow(NamedTuple):
    field: int
    values: tuple[Passage, Passage]
    evidence: float


class PairCard(NamedTuple):
    ids: tuple[str, str]
    probability: float
    is_answered: bool
    rows: list[PairRow]
    left_out: list[float]
    """The evidence of the fields that have no room."""

    @property
    def unexplained(self) -> float | None:
        """Gives the bits that no field explains, without which the bars of a pair in doubt would not add up."""
        if not 0 < self.probability < 1 - _SURE:
            return None
        explained = sum(row.evidence for row in self.rows) + sum(self.left_out)
        return math.log2(self.probability / (1 - self.probability)) - explained


class EntityRow(NamedTuple):
    field: int
    merged: Passage
    is_filled_in: bool
    values: list[Passage]


class EntityCard(NamedTuple):
    ids: list[str]
    size: int
    rows: list[EntityRow]
    left_out: int


def pair_cards(results: Results, pairs: pa.Table) -> list[PairCard]:
    """A pair with many fields shows those that counted most. One that is blank in both records is left out."""
    searched = results.against or results.documents
    ours = _records(results, results.documents.fetch(pairs["a_document"].to_numpy()))
    theirs = _records(results, searched.fetch(pairs["b_document"].to_numpy()), is_reference=True)
    evidence = np.column_stack([field.to_numpy() for field in pairs[EVIDENCE].flatten()]).tolist()
    assert isinstance(results.job, MatchJob)
    answered = {(str(answer.a), str(answer.b)) for answer in results.job.answers or []}
    cards = []
    for a, b, probability, weights in zip(ours, theirs, pairs["probability"].to_pylist(), evidence, strict=True):
        filled = [field for field in np.argsort(-np.abs(weights), kind="stable") if a.values[field] or b.values[field]]
        shown, rest = sorted(filled[:MOST_FIELDS]), filled[MOST_FIELDS:]
        rows = [PairRow(field, _compared(a, b, field), weights[field]) for field in shown]
        is_answered = (a.id, b.id) in answered or (not results.against and (b.id, a.id) in answered)
        cards.append(PairCard((a.id, b.id), probability, is_answered, rows, [weights[field] for field in rest]))
    return cards


def entity_cards(results: Results, kept: pa.Table) -> list[EntityCard]:
    """Shows some rows of the table `kept`, each beside its first members."""
    if not len(kept):
        return []
    (batch,) = kept.combine_chunks().to_batches()
    filled = documents_in(batch, "document", lambda _, some: results.documents.fetch(some), results.job)
    merged = _records(results, filled)
    later = batch[MERGED_DOCUMENTS]
    shown = [
        [first, *others.values[: MOST_MEMBERS - 1].to_pylist()]
        for first, others in zip(batch["document"].to_pylist(), later, strict=True)
    ]
    members = iter(_records(results, results.documents.fetch(np.concatenate(shown))))
    return [
        _entity_card(record, list(islice(members, len(own))), 1 + len(others))
        for record, own, others in zip(merged, shown, later, strict=True)
    ]


def _entity_card(merged: Record, members: list[Record], size: int) -> EntityCard:
    """An entity with many fields shows those in which its members differ."""
    columns = list(zip(*(member.values for member in members), strict=True))
    filled = [field for field, value in enumerate(merged.values) if value or any(columns[field])]
    rows = []
    for field in sorted(sorted(filled, key=lambda field: len(set(columns[field])) == 1)[:MOST_FIELDS]):
        value = merged.values[field]
        beside = [_compared(member, merged, field)[0] for member in members]
        rows.append(EntityRow(field, plain(value), bool(value) and not columns[field][0], beside))
    return EntityCard([member.id for member in members], size, rows, len(filled) - len(rows))


def _compared(a: Record, b: Record, field: int) -> tuple[Passage, Passage]:
    """A blank contradicts nothing, and neither does a word such as "unknown", so nothing is marked beside one."""
    ours, theirs = a.spellings[field], b.spellings[field]
    if ours is None or theirs is None or ours == theirs:
        return plain(a.values[field]), plain(b.values[field])
    return marked(a.values[field], b.values[field])


def record_lines(results: Results, documents: Documents, is_reference: bool = False) -> list[tuple[str, list[str]]]:
    """Gives each record's id, and as much of its values as fits on a line or two."""
    found = []
    for id, values, _ in _records(results, documents, is_reference):
        filled = list(dict.fromkeys(filter(None, values)))[: MOST_FIELDS // 2]
        room = max(_LINE - 20 * len(filled), 60)
        found.append((id, [shortened(value[: 4 * room], room) for value in filled]))
    return found


def _records(results: Results, documents: Documents, is_reference: bool = False) -> list[Record]:
    """A field of several columns, such as a first and a last name, has them one after the other."""
    fields = [
        ComparedField(each["name"], tuple(each["own"]), tuple(each["other"]), Kind(each["kind"]))
        for each in results.summary["fields"]
    ]

    def values_of(names: tuple[str, ...]) -> list[str]:
        columns = [column_texts(documents, name, len(fields) == len(names) == 1).to_pylist() for name in names]
        return [" ".join(filter(None, parts)).strip() for parts in zip(*columns, strict=True)]

    ids = map(shown_id, documents.table["id"].to_pylist())
    values = zip(*(values_of(field.side(is_reference)[0]) for field in fields), strict=True)
    spellings = zip(*(each.to_pylist() for each in canonical_columns(documents, fields, is_reference)), strict=True)
    return list(map(Record, ids, values, spellings))
