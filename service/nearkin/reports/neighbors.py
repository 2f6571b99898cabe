"""The report of a neighbors job: some documents, their neighbours, and the terms that they share."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.results import Results
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.text.analyzer import Analyzer
from nearkin.engine.text.strings import Strings
from nearkin.reports import charts
from nearkin.reports.excerpts import excerpts_of, shortened, shown_id
from nearkin.reports.page import render_page
from nearkin.reports.passages import LONGEST_TEXT, UNSPACED, Passage, Text, evenly, passage, texts_in
from nearkin.schema.jobs import TextJob

SHOWN_DOCUMENTS, SHOWN_NEIGHBORS = 60, 5
_SHOWN_TERMS = 8
_RARITY_SAMPLE = 1000
_WORDS = 60


class Match(NamedTuple):
    passage: Passage
    score: float
    terms: list[str]


class Entry(NamedTuple):
    opening: str
    passage: Passage
    matches: list[Match]


def render(results: Results) -> str:
    rows, summary = results.table("rows"), results.summary
    lengths = pc.list_value_length(rows["neighbors"]).to_numpy()
    best, matched = np.concatenate(list(map(_best_scores, rows["neighbors"].chunks))), np.flatnonzero(lengths)
    figures = {
        "documents": summary["documents"],
        "neighbours": summary["neighbors"],
        "median best score": float(np.median(best)) if len(best) else None,
        "with no neighbour": len(rows) - len(matched),
        "terms": summary["terms"],
    }
    chosen = [rows.slice(row, 1) for row in matched[evenly(len(matched), SHOWN_DOCUMENTS)]]
    return render_page(
        results,
        "neighbors.html",
        f"The neighbours of {len(rows):,} document{'s' * (len(rows) != 1)}",
        figures,
        entries=_entries(results, rows, pa.concat_tables(chosen)) if chosen else [],
        matched=len(matched),
        most_neighbors=SHOWN_NEIGHBORS,
        histogram=charts.histogram(best, "score of the nearest neighbour", bins=np.arange(41) / 40),
    )


def _best_scores(lists: pa.Array) -> Array:
    offsets = lists.offsets.to_numpy()
    scores: Array = lists.values.field("score").to_numpy()[offsets[:-1][np.diff(offsets) > 0]]
    return scores


def _entries(results: Results, rows: pa.Table, chosen: pa.Table) -> list[Entry]:
    fields = results.job.text_fields
    their_fields = results.against_fields if results.against else fields
    lists = [row.values[:SHOWN_NEIGHBORS] for row in chosen["neighbors"]]
    ids = [found.field("id").storage.to_pylist() for found in lists]
    others = _documents_named(results, rows, pa.array({id for row in ids for id in row}, pa.large_string()))
    by_id = dict(zip(others.table["id"].to_pylist(), texts_in(others, their_fields), strict=True))
    sample = results.documents.fetch(rows["document"].take(evenly(len(rows), _RARITY_SAMPLE)).to_numpy())
    assert isinstance(results.job, TextJob)
    reader = _Reader(Analyzer(results.job.vectorizer), [line for _, line in excerpts_of(sample, fields, LONGEST_TEXT)])

    entries = []
    for text, own_ids, found in zip(
        texts_in(results.documents.fetch(chosen["document"].to_numpy()), fields), ids, lists, strict=True
    ):
        neighbors = [by_id.get(id) or Text(shown_id(id), []) for id in own_ids]
        shared = reader.shared_terms(text, neighbors)
        matches = [
            Match(reader.marked(neighbor, terms), score, terms)
            for neighbor, score, terms in zip(neighbors, found.field("score").to_pylist(), shared, strict=True)
        ]
        marked = reader.marked(text, [term for terms in shared for term in terms])
        entries.append(Entry(shortened("".join(text.words), 160), marked, matches))
    return entries


def _documents_named(results: Results, rows: pa.Table, ids: pa.Array) -> Documents:
    if results.against:
        pieces = [piece.filter(pc.is_in(piece["id"], ids)) for piece in results.against.pieces()]
        return Documents.concat(pieces)
    is_named = pc.is_in(rows["id"].combine_chunks().storage, ids)
    return results.documents.fetch(rows["document"].filter(is_named).to_numpy())


class _Reader:
    """Finds the job's terms in texts. A job keeps no weights, so a sample says how rare each term is."""

    def __init__(self, analyzer: Analyzer, sample: list[str]) -> None:
        self._analyzer = analyzer
        self._documents = len(sample)
        self._frequencies = Counter(term for terms in self._terms(sample) for term in set(terms))

    def shared_terms(self, text: Text, others: list[Text]) -> list[list[str]]:
        own, *theirs = map(Counter, self._terms(["".join(each.words) for each in (text, *others)]))

        def weight(term: str, other: Counter[str]) -> float:
            rarity = 1 + math.log((1 + self._documents) / (1 + self._frequencies[term]))
            return rarity**2 * (1 + math.log(own[term])) * (1 + math.log(other[term]))

        ranked = [sorted((-weight(term, other), term) for term in own.keys() & other.keys()) for other in theirs]
        return [[term for _, term in terms[:_SHOWN_TERMS]] for terms in ranked]

    def marked(self, text: Text, terms: list[str]) -> Passage:
        """A word is marked if it gives one of the terms, or is part of one."""
        wanted = {*terms, *(part for term in terms for part in term.split())}
        unspaced = "".join(term for term in terms if UNSPACED.match(term))
        words = list(set(text.words))
        hits = {
            word
            for word, own in zip(words, self._terms(words), strict=True)
            if not wanted.isdisjoint(own) or (word.strip() and word.strip() in unspaced)
        }
        return passage(text, [word in hits for word in text.words], _WORDS)

    def _terms(self, texts: list[str]) -> list[list[str]]:
        if not texts:
            return []
        tokens = self._analyzer(Strings.of(texts).piece())
        return [tokens.decoded(place) for place in range(len(texts))]
