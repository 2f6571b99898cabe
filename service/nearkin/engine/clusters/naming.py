"""Says what each cluster is about: the terms that set it apart, and phrases from its documents that carry them."""

from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, Matrix, from_scipy, offsets_of
from nearkin.engine.clusters.features import Features
from nearkin.engine.clusters.phrases import MOST_CHARACTERS, Phrase, common_phrases
from nearkin.engine.stages import Stages, task
from nearkin.engine.team import Team, row_ranges
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.strings import Strings
from nearkin.engine.tfidf import FittedVectorizer

TERMS, PHRASES, CANDIDATES, MOST_TEXTS = 20, 4, 250, 200
LENGTH_MERITS = (1.0, 1.6, 1.75, 1.5)
"""Of labels with one to four words."""
TEXT_CHARACTERS = 700
"""Phrases come from the start of a text."""
HEAVIEST = 2000
"""So many of a cluster's terms make its theme."""
CHARACTERS_AT_ONCE = 30_000


@dataclass(frozen=True)
class Theme:
    features: Array  # the strongest first
    strengths: Array  # the first is 1
    terms: list[str]  # the commonest form of each of the first features


class Rated(NamedTuple):
    merit: float
    phrase: Phrase
    gist: frozenset[int] | str  # equal for phrases that differ only in their words' forms or order


class Description(NamedTuple):
    theme: Theme
    phrases: list[Rated]  # the best first


class Glossary(NamedTuple):
    """What the names of all clusters are made from."""

    vectorizer: FittedVectorizer
    features: Features
    emphasis: Array  # (terms)
    weak: frozenset[str]  # the words that a phrase should not start or end in


def sampled_rows(ranked: list[Array], lengths: Array) -> list[Array]:
    """Takes a bounded amount of text from each cluster's rows, which come most typical first, and none of the last.

    `lengths` has the bytes of each document's texts, of which each counts for at most TEXT_CHARACTERS.
    """
    budget = np.clip(600_000 // len(ranked), 4_000, 40_000)
    typical = [rows[: max(20, len(rows) * 3 // 4)] for rows in ranked]
    return [rows[:: max(int(lengths[rows].sum() // budget), len(rows) // MOST_TEXTS) + 1] for rows in typical]


def lengths_of(corpus: Corpus) -> Array:
    lengths = np.minimum(np.diff(corpus.texts.offsets), TEXT_CHARACTERS)
    summed: Array = lengths.reshape(corpus.size, -1).sum(axis=1, dtype=np.int32)
    return summed


def beginnings_of(corpus: Corpus) -> list[str]:
    """Gives the part of each document that phrases come from."""
    fields = len(corpus.field_weights)
    parts = pc.utf8_slice_codeunits(corpus.texts.arrow(), 0, TEXT_CHARACTERS).to_pylist()
    return ["\n".join(parts[first : first + fields]) for first in range(0, len(parts), fields)]


def describe(
    glossary: Glossary, sums: Any, sizes: Array, samples: list[list[str]], stages: Stages
) -> list[Description]:
    """`sums` is sparse (clusters, terms), and `samples` has some texts of each cluster."""
    overall = np.bincount(glossary.features.of_term, sums.sum(axis=0), glossary.features.width) / sizes.sum()
    work = offsets_of(np.array([sum(map(len, texts)) for texts in samples]))
    ranges = row_ranges(work, max(CHARACTERS_AT_ONCE, int(work[-1]) // 64))
    groups = [(sums[start:stop], sizes[start:stop], samples[start:stop]) for start, stop in ranges]
    return list(chain.from_iterable(stages.map(partial(_described, glossary, overall), groups)))


@task
def _described(
    glossary: Glossary, overall: Array, group: tuple[Any, Array, list[list[str]]], team: Team
) -> list[Description]:
    sums, sizes, samples = group
    themes = [_theme(glossary, overall, from_scipy(sums).row(cluster), size) for cluster, size in enumerate(sizes)]
    return list(map(Description, themes, _ranked_phrases(glossary, samples, themes, team)))


def _theme(glossary: Glossary, overall: Array, summed: Matrix, size: int) -> Theme:
    """A strong feature is heavy in the cluster, and more so than overall."""
    _, terms, values = summed
    lowest = np.partition(values, -HEAVIEST)[-HEAVIEST] if len(values) > HEAVIEST else -np.inf
    terms, values = terms[values >= lowest], values[values >= lowest]
    order = np.lexsort((terms, -values))[:HEAVIEST]
    present, weights = terms[order], values[order] / size
    own, firsts, places = np.unique(glossary.features.of_term[present], return_index=True, return_inverse=True)
    means = np.bincount(places, weights)
    strengths = means * np.maximum(np.log(means / overall[own]), 0.01) * glossary.emphasis[present[firsts]]
    best = np.lexsort((firsts, -strengths.round(12)))
    spelled = glossary.vectorizer.terms.take(present[firsts[best[:TERMS]]]).to_pylist()
    return Theme(own[best], strengths[best] / strengths[best[0]], spelled)


def _ranked_phrases(glossary: Glossary, samples: list[list[str]], themes: list[Theme], team: Team) -> list[list[Rated]]:
    vectorizer, features, _, weak = glossary
    found = [_candidates(texts, theme, weak) for texts, theme in team.tracked(list(zip(samples, themes, strict=True)))]
    spelled = [phrase.text for own in found for _, phrase in own]
    carried = vectorizer.weigh(Corpus(Strings.of(spelled or [""])), Team(team.threads))
    strengths, ranked = np.zeros(features.width), []
    for own, theme, first in zip(found, themes, offsets_of(np.array([len(own) for own in found])), strict=False):
        strengths[theme.features] = theme.strengths
        rated = []
        for row, (form, phrase) in enumerate(own, first):
            terms = features.of_term[carried.terms[carried.offsets[row] : carried.offsets[row + 1]]]
            # Where a word is many terms, as under a character analyzer, it still counts once.
            relevance = strengths[terms].sum() * min(1, phrase.words / max(len(terms), 1))
            rated.append(Rated(form * (float(relevance) + 1e-6), phrase, frozenset(terms.tolist()) or phrase.text))
        strengths[theme.features] = 0
        ranked.append(sorted(rated, key=lambda each: (-round(each.merit, 9), each.phrase.text)))
    return ranked


def distinct_labels(described: list[Description]) -> list[str]:
    """Where clusters want the same phrase, the one that it suits best has it."""
    themes, ranked = zip(*described, strict=True)
    claims = [(rated, cluster) for cluster, own in enumerate(ranked) for rated in own[:40]]
    labels: dict[int, str] = {}
    taken: set[frozenset[int] | str] = set()
    for (_, phrase, gist), cluster in sorted(claims, key=lambda claim: -claim[0].merit):
        if cluster not in labels and taken.isdisjoint(keys := {gist, phrase.text.casefold()}):
            labels[cluster] = phrase.text
            taken |= keys
    for cluster, own in enumerate(ranked):
        if cluster not in labels:
            name = own[0].phrase.text if own else themes[cluster].terms[0][:MOST_CHARACTERS]
            numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
            labels[cluster] = next(label for label in numbered if label.casefold() not in taken)
            taken.add(labels[cluster].casefold())
    return [labels[cluster] for cluster in range(len(ranked))]


def other_phrases(ranked: list[Rated], label: str) -> list[str]:
    """The next best, each mostly of words that no earlier one has."""
    seen = {unit for _, phrase, _ in ranked if phrase.text == label for unit in phrase.units}
    others: list[str] = []
    for merit, phrase, _ in ranked:
        if len(others) == PHRASES or merit < ranked[0].merit / 10:
            break
        if 2 * len(seen.intersection(phrase.units)) < len(phrase.units):
            others.append(phrase.text)
            seen.update(phrase.units)
    return others


def _candidates(texts: list[str], theme: Theme, weak: frozenset[str]) -> list[tuple[float, Phrase]]:
    """Phrases, each with how good a label it would be whatever its words: common, a few words long, and whole."""
    strong = dict(zip(theme.terms, theme.strengths.tolist(), strict=False))

    def edge(unit: str) -> float:
        """Hiragana mostly spell endings and particles."""
        is_weak = unit.replace("’", "'").partition("'")[0] in weak or unit.isdigit() or "ぁ" <= unit <= "ゟ"
        return min(1.0, 0.4 + 2 * strong.get(unit, 0)) if is_weak else 1.0

    def form(phrase: Phrase) -> float:
        length = phrase.words**2 if phrase.words < 1 else LENGTH_MERITS[round(phrase.words) - 1]
        return float(
            ((phrase.support - 0.7) / len(texts)) ** 0.45 * length * edge(phrase.units[0]) * edge(phrase.units[-1])
        )

    phrases = (len(texts) > 1 and common_phrases(texts, 2)) or []
    if not phrases or (len(phrases) < 3 and len(texts) < 10):
        phrases = common_phrases(texts[:10], 1)
    return sorted(((form(phrase), phrase) for phrase in phrases), key=lambda pair: -pair[0])[:CANDIDATES]
