"""Cross-validates many recipes, and does what they have in common once.

Recipes that find the same terms share their counts. Those that also weigh alike share a fold's weights. Those whose
limits then keep the same terms share a matrix and, for each algorithm, one path along `alpha`.
"""

import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.engine.learning.counts import COUNTS_KEPT, SELECTING, Counted, Counter, counting_key
from nearkin.engine.learning.features import Sample
from nearkin.engine.learning.fitting import Targets, fit_alphas
from nearkin.engine.learning.metrics import measure
from nearkin.engine.learning.splits import Split
from nearkin.engine.stages import Stages, task
from nearkin.engine.team import Team
from nearkin.schema.errors import Problem
from nearkin.schema.models import ClassWeight, Recipe

SHARED_ENTRIES = 1 << 26
"""A stage takes in the trials of further counts until it has so many. The more it has, the fewer workers idle."""

Verdict = float | str | None
"""On one fold: the score, or why the fit failed, or None where the metric is undefined."""


class Search(NamedTuple):
    targets: Targets
    split: Split
    scoring: str


def cross_validate(search: Search, count: Counter, recipes: list[Recipe], stages: Stages) -> list[list[Verdict]]:
    """Gives each recipe's verdict on each fold. A partition is one fold of the recipes that weigh alike."""
    families: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, (options, *_) in enumerate(recipes):
        families[counting_key(options)][options.model_dump_json(exclude=SELECTING)].append(number)

    verdicts: list[list[Verdict]] = [[] for _ in recipes]
    waiting = list(families)
    while waiting:
        done, counts = len(families) - len(waiting), dict[str, Counted]()
        while waiting and (len(counts) < COUNTS_KEPT or sum(map(_entries, counts.values())) < SHARED_ENTRIES):
            key = waiting.pop(0)
            counts[key] = count(recipes[min(families[key].values())[0]].vectorizer)
        longest_first = sorted(counts, key=lambda key: -_entries(counts[key]))
        numbered = [
            (own, fold) for key in longest_first for own in families[key].values() for fold in range(search.split.folds)
        ]
        trying = stages.during(done / len(families), (done + len(counts)) / len(families))
        partitions = [([recipes[number] for number in own], fold) for own, fold in numbered]
        outcomes = trying.map(partial(_try_family, search, counts), partitions)
        for (numbers, _), outcome in zip(numbered, outcomes, strict=True):
            for number, verdict in zip(numbers, outcome, strict=True):
                verdicts[number].append(verdict)
    return verdicts


def _entries(counted: Counted) -> int:
    return len(counted.matrix.terms)


@task
def _try_family(
    search: Search, counts: dict[str, Counted], partition: tuple[list[Recipe], int], team: Team
) -> list[Verdict]:
    recipes, fold = partition
    training, asked = search.split.tuning_rows(without=fold), search.split.rows(fold)
    targets, actual = search.targets._replace(values=search.targets.values[training]), search.targets.values[asked]
    options = recipes[0].vectorizer
    sample = Sample(counts[counting_key(options)], training, asked, options, team)

    verdicts: list[Verdict] = [None] * len(recipes)
    paths = list(_paths(sample, recipes).items())
    for done, ((packed, *_), numbers) in enumerate(paths):
        step = team.during(done / len(paths), (done + 1) / len(paths))
        kept, recipe = (
            np.unpackbits(np.frombuffer(packed, np.uint8), count=sample.width).view(bool),
            recipes[numbers[0]],
        )
        if not kept.any():
            for number in numbers:
                verdicts[number] = sample.no_terms(recipes[number].vectorizer).detail
            continue
        alphas = sorted({recipes[number].alpha for number in numbers}, reverse=True)
        features, others = sample.features(kept, options.norm)
        found: dict[float, Verdict] = {}
        try:
            fits = fit_alphas(features, int(kept.sum()), targets, recipe, alphas, True, step)
            for alpha, fit in zip(alphas, fits, strict=True):
                predicted = fit.predict(others, Team(team.threads))[0]
                score = measure(actual, predicted, targets.classes)[search.scoring]
                found[alpha] = score if score is not None and math.isfinite(score) else None
        except Problem as problem:
            found = dict.fromkeys(alphas, problem.detail)
        for number in numbers:
            verdicts[number] = found[recipes[number].alpha]
    return verdicts


def _paths(sample: Sample, recipes: list[Recipe]) -> dict[tuple[bytes, str, ClassWeight], list[int]]:
    """The recipes, by the terms that they keep (a bit for each) and all else but `alpha`."""
    selections: dict[str, bytes] = {}
    paths: dict[tuple[bytes, str, ClassWeight], list[int]] = defaultdict(list)
    for number, (options, algorithm, _, class_weight) in enumerate(recipes):
        limits = options.model_dump_json(include=SELECTING)
        if limits not in selections:
            selections[limits] = np.packbits(sample.select(options)).tobytes()
        paths[selections[limits], algorithm, class_weight].append(number)
    return paths
