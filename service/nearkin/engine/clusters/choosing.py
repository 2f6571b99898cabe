"""Chooses k: the number of clusters that says most about the documents' words, for the bits that it takes to name one.

That ratio is often flat over a wide range, so a k at which the gain bends, as it does when the last real topic has
got its own cluster, is preferred.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.clusters.mixture import Mixture, Rows
from nearkin.engine.clusters.topics import Pool, Sample, stages_for
from nearkin.engine.stages import Broadcast, Deferred, Stages, task
from nearkin.engine.team import Team

LADDER = (*range(1, 9), 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96)
ROWS, ENTRIES = 20_000, 800_000
"""The search sees a sample of about this size, at most."""
SETTLING = (0.7, 0.9)


class Candidate(NamedTuple):
    k: int
    information: float  # bits for each word, saved against one cluster
    entropy: float  # bits that it takes to name a document's cluster
    merit: float


def weigh_candidates(documents: Any, copies: Array, seed: int, stages: Stages) -> list[Candidate]:
    """By rising k. The one of highest merit is the choice, and that is 1 if no clustering saves anything."""
    root = np.sqrt(copies.sum())
    most = int(min(LADDER[-1], 2 * root, 20 + root))
    sample = Sample(documents, copies, most, seed, stages.team)
    if (most := min(most, len(sample.places))) < 2:
        return [Candidate(1, 0.0, 0.0, 0.0)]
    rows = sample.head(ROWS, ENTRIES, 10 * most)
    stages = stages_for(rows, stages)
    pool = Pool.of(rows, most, 2 if len(rows.matrix.terms) > 20_000 else 4, seed, stages.during(0, 0.45))
    settling = partial(_settled, Broadcast.of((rows, pool)))
    measures: dict[int, tuple[float, float]] = {}

    def measure(ks: list[int], own: Stages) -> list[Candidate]:
        longest_first = ks[::-1]
        measures.update(zip(longest_first, own.map(settling, longest_first), strict=True))
        return _rated(measures, float(rows.copies.sum()))

    best = choice_of(measure([k for k in LADDER if k < most] + [most], stages.during(0.45, 0.9)))
    between = [k for k in range(max(2, best - 3), min(most, best + 4)) if k not in measures and best <= 32]
    return measure(between, stages.during(0.9, 1))


def choice_of(candidates: list[Candidate]) -> int:
    return max(candidates, key=lambda candidate: candidate.merit).k


@task
def _settled(pooled: Deferred[tuple[Rows, Pool]], k: int, team: Team) -> tuple[float, float]:
    """Merges the pool into `k` clusters, and gives their information and the entropy of their sizes."""
    rows, pool = pooled.get()
    mixture = Mixture(rows, k, pool.votes(k))
    mixture.anneal(SETTLING, team.during(0, 0.7))
    mixture.freeze(1, team.during(0.7, 1))
    shares = np.bincount(mixture.labels(), rows.copies) / rows.copies.sum()
    return mixture.information(), float(-shares @ np.log2(shares.clip(1e-12)))


def _rated(measures: dict[int, tuple[float, float]], documents: float) -> list[Candidate]:
    """From each k's information, and the entropy of its clusters' sizes."""
    ks = sorted(measures)
    information, entropies = np.array([measures[k] for k in ks]).T
    # Where more clusters are no harder to name, the added ones stayed empty.
    is_hollow = abs(np.diff(entropies, prepend=-1)) < 0.02 * np.diff(np.log2(ks), prepend=0)
    entropies, gains = np.maximum.accumulate(abs(entropies)), information - information[0]
    bits = 0.6 * entropies + 0.4 * np.log2(ks)  # entropy alone would make tiny clusters free

    def slope_to(ends: Array) -> Array:
        slopes: Array = (np.interp(ends, bits, gains) - gains) / np.where(ends == bits, 1, ends - bits)
        return slopes

    before, after = slope_to(np.maximum(bits - 1, 0)), slope_to(np.minimum(bits + 1, bits[-1]))
    after[-1] = before[-1]
    bends = (before - after) / (abs(before) + abs(after) + 1e-9)
    chance = np.square(ks) / documents  # clusters of few documents gain, and then bend, by chance
    merits = gains / (entropies + 0.5) * np.exp(0.6 * bends - 0.1 * chance) * ~is_hollow
    return list(map(Candidate, ks, gains.round(4).tolist(), entropies.round(4).tolist(), merits.round(4).tolist()))
