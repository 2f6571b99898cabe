"""Records side by side, field by field, as the report of a match job shows them."""

from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.documents.attachment import documents_in
from nearkin.documents.field_columns import as_texts
from nearkin.documents.results import Results
from nearkin.documents.table import Documents
from nearkin.reports.excerpts import shortened, shown_id
from nearkin.reports.match_values import marked, plain
from nearkin.reports.passages import Passage
from nearkin.schema.matching import MatchJob
from nearkin.schema.tables import EVIDENCE, MERGED_DOCUMENTS

MOST_FIELDS, MOST_MEMBERS = 12, 3
_LINE = 160
Side = Literal["own", "other"]


class Record(NamedTuple):
    id: str
    values: list[str]
    """One for each compared field."""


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
    ours = _records(results, results.documents.fetch(pairs["a_document"].to_numpy()), "own")
    theirs = _records(results, (results.against or results.documents).fetch(pairs["b_document"].to_numpy()), "other")
    evidence = np.column_stack([field.to_numpy() for field in pairs[EVIDENCE].flatten()]).tolist()
    assert isinstance(results.job, MatchJob)
    answered = {(str(answer.a), str(answer.b)) for answer in results.job.answers or []}
    cards = []
    for a, b, probability, weights in zip(ours, theirs, pairs["probability"].to_pylist(), evidence, strict=True):
        filled = [field for field in np.argsort(-np.abs(weights), kind="stable") if a.values[field] or b.values[field]]
        shown, rest = sorted(filled[:MOST_FIELDS]), filled[MOST_FIELDS:]
        rows = [PairRow(field, marked(a.values[field], b.values[field]), weights[field]) for field in shown]
        is_answered = (a.id, b.id) in answered or (not results.against and (b.id, a.id) in answered)
        cards.append(PairCard((a.id, b.id), probability, is_answered, rows, [weights[field] for field in rest]))
    return cards


def entity_cards(results: Results, kept: pa.Table) -> list[EntityCard]:
    """Shows some rows of the table `kept`, each beside its first members."""
    if not len(kept):
        return []
    (batch,) = kept.combine_chunks().to_batches()
    filled = documents_in(batch, "document", lambda _, some: results.documents.fetch(some), results.job)
    merged = _records(results, filled, "own")
    later = batch[MERGED_DOCUMENTS]
    shown = [
        [first, *others.values[: MOST_MEMBERS - 1].to_pylist()]
        for first, others in zip(batch["document"].to_pylist(), later, strict=True)
    ]
    members = iter(_records(results, results.documents.fetch(np.concatenate(shown)), "own"))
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
        value, values = merged.values[field], columns[field]
        beside = [marked(own, value)[0] for own in values]
        rows.append(EntityRow(field, plain(value), bool(value) and not values[0], beside))
    return EntityCard([member.id for member in members], size, rows, len(filled) - len(rows))


def lines(results: Results, documents: Documents, side: Side) -> list[Record]:
    """Gives records whose values that are not blank fit on a line or two."""
    found = []
    for id, values in _records(results, documents, side):
        filled = list(filter(None, values))[: MOST_FIELDS // 2]
        room = max(_LINE - 20 * len(filled), 60)
        found.append(Record(id, [shortened(value[: 4 * room], room) for value in filled]))
    return found


def _records(results: Results, documents: Documents, side: Side) -> list[Record]:
    """A field of several columns, such as a first and a last name, has them one after the other."""

    def values_of(names: list[str]) -> list[str]:
        columns = [as_texts(documents.column(name, is_text=name == "text")).to_pylist() for name in names]
        return [" ".join(parts).strip() for parts in zip(*columns, strict=True)]

    ids = map(shown_id, documents.table["id"].to_pylist())
    fields = [values_of(field[side]) for field in results.summary["fields"]]
    return [Record(id, values) for id, *values in zip(ids, *fields, strict=True)]
