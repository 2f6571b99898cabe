"""`similar` and `search`."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin.documents.fields import chosen_fields
from nearkin.engine.arrays import Array, Matrix, stack
from nearkin.engine.lookup.queries import Comparer, blend, query_at, shares
from nearkin.engine.lookup.ranking import Query
from nearkin.engine.lookup.segment import COSINE, KEYWORDS
from nearkin.live.collection import LiveCollection
from nearkin.live.reranking import Hit, collapsed, diversified
from nearkin.live.views import corpus_of
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import Condition, NamedField, as_time, fields_of, parse_filter
from nearkin.schema.lookups import Decay, Lookup, SearchQuery, SimilarQuery
from nearkin.settings import limits
from nearkin.store.collections import no_document

_ONE_FIELD = [TextField("text")]


def similar(live: LiveCollection, asked: SimilarQuery) -> list[dict[str, Any]]:
    condition = _prepare(live, asked, [NamedField("decay.field", asked.decay.field)] if asked.decay else [])
    index, (examples, liked) = live.index, asked.examples()
    rows = [_row(live, example.id) for example in examples if example.id is not None]
    counts = _example_counts(live, [example.text for example in examples], rows)
    vector = blend(index.vectors(counts), liked)
    query, passing = query_at(index, vector), live.documents.passing(condition) if condition else None
    boosts, highest_boost = _decay(live, asked.decay) if asked.decay else (None, 1.0)

    wanted = max(5 * asked.k, 50) if asked.diversity else asked.k
    pool = wanted * (2 if asked.collapse else 1) + len(rows)
    while True:
        found: list[Hit] = index.best(query, COSINE, pool, asked.min_score, passing, boosts).tolist()
        hits = [hit for hit in found if hit[0] not in rows]
        if asked.collapse and hits:
            hits = collapsed(hits, _comparer(live, hits), asked.collapse, wanted)
        if len(hits) >= wanted or len(found) < pool:
            break
        pool *= 4
    hits = hits[:wanted]
    if asked.diversity and hits:
        hits = diversified(hits, _comparer(live, hits), asked.diversity, asked.k)
    else:
        hits = [(row, score, rank * highest_boost) for row, score, rank in hits]
    return _results(live, asked, query, COSINE, hits, asked.decay is not None or asked.diversity is not None)


def search(live: LiveCollection, asked: SearchQuery) -> list[dict[str, Any]]:
    condition = _prepare(live, asked, [])
    counts = live.index.count(corpus_of([asked.query], _ONE_FIELD))
    query = live.index.query(counts.terms, counts.values.astype(np.float64))
    hits = live.index.best(query, KEYWORDS, asked.k, passing=live.documents.passing(condition) if condition else None)
    return _results(live, asked, query, KEYWORDS, hits.tolist(), False)


def _prepare(live: LiveCollection, asked: Lookup, other_fields: list[NamedField]) -> Condition | None:
    limits().check_k(asked.k)
    condition = parse_filter(asked.filter) if asked.filter else None
    live.require_fields(fields_of(condition) + other_fields if condition else other_fields)
    return condition


def _row(live: LiveCollection, document_id: str | int) -> int:
    row = live.row_of(document_id)
    if row is None:
        raise no_document(live.settings.name, str(document_id))
    return row


def _example_counts(live: LiveCollection, texts: list[str | None], rows: list[int]) -> Matrix:
    """In the examples' order. Each one with no text has the next of the rows."""
    if len(rows) == len(texts):
        return live.index.counts_of(rows)
    counted = live.index.count(corpus_of([text or "" for text in texts], _ONE_FIELD))
    if not rows:
        return counted
    stored = map(live.index.rows.counts_of, rows)
    return stack(*(next(stored) if text is None else counted.row(place) for place, text in enumerate(texts)))


def _comparer(live: LiveCollection, hits: list[Hit]) -> Comparer:
    return Comparer(live.index.vectors(live.index.counts_of([row for row, _, _ in hits])))


def _decay(live: LiveCollection, decay: Decay) -> tuple[Array, float]:
    """Each row's factor as a share of the highest, and that highest. A row with no date counts as very old."""
    origin = as_time(decay.origin) if isinstance(decay.origin, str) else decay.origin
    ages = np.abs(live.documents.times(decay.field) - (time.time() if origin is None else origin))
    dated = np.isfinite(ages)
    if not dated.any():
        if live.index.documents:
            raise Problem(Code.INVALID_PARAMETER, f"`decay.field`: No document has a date in {shown(decay.field)}.")
        return np.ones(len(ages)), 1.0
    youngest = ages[dated].min()
    half_lives = np.fmin((ages - youngest) / decay.half_life_seconds, 900)
    return np.exp2(-half_lives), float(2.0 ** -min(youngest / decay.half_life_seconds, 2000))


def _results(
    live: LiveCollection, asked: Lookup, query: Query, way: int, hits: Sequence[Hit], is_reranked: bool
) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = [{"id": live.documents.id(row), "score": score} for row, score, _ in hits]
    if is_reranked or asked.explain or asked.fields:
        for result, (row, _, rank) in zip(results, hits, strict=True):
            if is_reranked:
                result["rank_score"] = rank
            if asked.explain:
                result["terms"] = shares(live.index, query, way, row)
            if asked.fields:
                result["document"] = chosen_fields(live.documents.verbatim(row), asked.fields)
    return results
