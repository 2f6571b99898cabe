"""Says what each cluster is about: the terms that set it apart, and phrases from its documents that carry them."""

from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.clusters.features import Features
from nearkin.engine.clusters.phrases import MOST_CHARACTERS, Phrase, common_phrases
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.strings import Strings
from nearkin.engine.tfidf import FittedVectorizer

TERMS, PHRASES, CANDIDATES, MOST_TEXTS = 20, 4, 250, 200
LENGTH_MERITS = (1.0, 1.6, 1.75, 1.5)
"""Of labels with one to four words."""
TEXT_CHARACTERS = 700
"""Phrases come from the start of a text."""


@dataclass(frozen=True)
class Theme:
    features: Array  # the strongest first
    strengths: Array  # the first is 1
    terms: list[str]  # the commonest form of each of the first features


class Rated(NamedTuple):
    merit: float
    phrase: Phrase
    gist: frozenset[int] | str  # equal for phrases that differ only in their words' forms or order


def find_themes(sums: Any, sizes: Array, terms: pa.Array, features: Features, emphasis: Array) -> list[Theme]:
    """`sums` is sparse (clusters, terms). A strong feature is heavy in the cluster, and more so than elsewhere."""
    overall = np.bincount(features.of_term, sums.sum(axis=0), features.width) / sizes.sum()
    themes = []
    for cluster, size in enumerate(sizes):
        row = slice(sums.indptr[cluster], sums.indptr[cluster + 1])
        order = np.lexsort((sums.indices[row], -sums.data[row]))[:2000]
        present, weights = sums.indices[row][order], sums.data[row][order] / size
        own, firsts, places = np.unique(features.of_term[present], return_index=True, return_inverse=True)
        means = np.bincount(places, weights)
        strengths = means * np.maximum(np.log(means / overall[own]), 0.01) * emphasis[present[firsts]]
        best = np.lexsort((firsts, -strengths.round(12)))
        spelled = terms.take(present[firsts[best[:TERMS]]]).to_pylist()
        themes.append(Theme(own[best], strengths[best] / strengths[best[0]], spelled))
    return themes


def sample_texts(texts: pa.Array, fields: int, ranked: list[Array]) -> list[list[str]]:
    """From each cluster's rows, which come most typical first, a bounded amount of text without the least typical."""
    budget = np.clip(600_000 // len(ranked), 4_000, 40_000)
    lengths = np.minimum(np.diff(Strings.of(texts).offsets), TEXT_CHARACTERS).reshape(-1, fields).sum(axis=1)
    samples = []
    for rows in ranked:
        rows = rows[: max(20, len(rows) * 3 // 4)]
        rows = rows[:: max(int(lengths[rows].sum() // budget), len(rows) // MOST_TEXTS) + 1]
        places = (rows[:, None] * fields + np.arange(fields)).ravel()
        parts = pc.utf8_slice_codeunits(texts.take(places), 0, TEXT_CHARACTERS).to_pylist()
        samples.append(["\n".join(parts[first : first + fields]) for first in range(0, len(parts), fields)])
    return samples


def rank_phrases(
    samples: list[list[str]],
    themes: list[Theme],
    vectorizer: FittedVectorizer,
    features: Features,
    weak: frozenset[str],
    team: Team,
) -> list[list[Rated]]:
    """Each cluster's phrases with their merits, the best first. A phrase should not start or end in a `weak` word."""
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


def distinct_labels(ranked: list[list[Rated]], themes: list[Theme]) -> list[str]:
    """Where clusters want the same phrase, the one that it suits best has it."""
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
