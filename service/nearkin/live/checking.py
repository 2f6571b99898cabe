"""`check`: which of some documents the collection has already, or the request itself."""

from typing import Any

import msgspec
import numpy as np

from nearkin.documents.columns import group_keys, group_numbers
from nearkin.documents.fields import Document, decode_document, field_values
from nearkin.documents.intake import Intake
from nearkin.documents.table import texts_of
from nearkin.engine.duplicates.prefixes import prefixes_of
from nearkin.engine.duplicates.search import KEPT, Matches, keep_firsts
from nearkin.engine.lookup.queries import query_at
from nearkin.engine.lookup.scan import Query
from nearkin.engine.lookup.segment import COSINE
from nearkin.engine.partition import kept_apart
from nearkin.engine.team import ALONE
from nearkin.live.collection import LiveCollection
from nearkin.live.sealed import corpus_of
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.lookups import CheckOptions

_IN_COLLECTION = -2


def check(live: LiveCollection, intake: Intake, options: CheckOptions) -> tuple[list[dict[str, Any]], list[int], int]:
    """The answer's rows, the places of the documents that are new, and the sequence at which that held."""
    fields, documents = TextField.parse_all(intake.text_fields), list(map(decode_document, intake.rows.to_pylist()))
    texts, groups = texts_of(documents, fields), _groups(documents, options.within)
    matches = Matches(np.full(len(documents), KEPT, np.int32), np.zeros(len(documents)))
    matched_ids: dict[int, msgspec.Raw] = {}
    with live.lock:
        # Unseen words count under every preset: or a new text would pass for the few known words in it.
        vectors = live.index.vectors(live.index.count(corpus_of(texts, fields)), with_unseen=True)
        own_rows = [None if place in intake.unnamed else live.row_of(id) for place, id in enumerate(intake.ids)]
        for place, own_row in enumerate(own_rows):
            if options.add and own_row is not None:
                _require_same_text(live, own_row, texts[place * len(fields) : (place + 1) * len(fields)])
            if match := _best_match(live, query_at(live.index, vectors, place), own_row, groups[place], options):
                matched_ids[place] = live.documents.id(match[0])
                matches.duplicate_of[place], matches.scores[place] = _IN_COLLECTION, match[1]
        sequence = live.sequence

    if len(documents) > 1:
        vectors = kept_apart(vectors, group_numbers(groups))
        prefixes = prefixes_of(vectors, options.threshold, ALONE)
        keep_firsts(vectors, prefixes, options.threshold, np.ones(len(documents), np.bool_), matches, ALONE)
    rows: list[dict[str, Any]] = []
    for place, (id, match_place, score) in enumerate(
        zip(intake.ids, *(each.tolist() for each in matches), strict=True)
    ):
        original = None if match_place == KEPT else intake.ids[match_place] if match_place >= 0 else matched_ids[place]
        rows.append({"id": id, "duplicate_of": original, "score": score or None})
    new = [place for place, row in enumerate(rows) if row["score"] is None and own_rows[place] is None]
    return rows, new, sequence


def _groups(documents: list[Document], within: list[str] | None) -> list[str | None]:
    if within is None:
        return [""] * len(documents)
    return group_keys([field_values(documents, name) for name in within])


def _best_match(
    live: LiveCollection, query: Query, own_row: int | None, group: str | None, options: CheckOptions
) -> tuple[int, float] | None:
    looked_at, pool = 0, 2
    while group is not None:
        hits = live.index.best(query, COSINE, pool, options.threshold).tolist()
        for row, score, _ in hits[looked_at:]:
            if row != own_row and (
                not options.within or _groups([live.documents.document(row)], options.within) == [group]
            ):
                return row, score
        if len(hits) < pool:
            break
        looked_at, pool = pool, pool * 16
    return None


def _require_same_text(live: LiveCollection, row: int, texts: list[str]) -> None:
    if texts_of([live.documents.document(row)], live.text_fields) != texts:
        taken = shown(msgspec.json.decode(live.documents.id(row)))
        detail = (
            f"The id {taken} is taken by another text. Nothing was stored. To replace it, POST it to .../documents."
        )
        raise Problem(Code.CONFLICT, detail)
