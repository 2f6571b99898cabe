"""Cross-validates many recipes, and does what they have in common once.

Recipes that find the same terms share their counts. Those that also weigh alike share a fold's weights. Those whose
limits then keep the same terms share a matrix and, for each algorithm, one path along `alpha`.
"""

from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from nearkin.engine.learning.crew import one_thread_each
from nearkin.engine.learning.features import SELECTING, Counter, Sample, counting_key
from nearkin.engine.learning.fitting import Targets, fit_alphas
from nearkin.engine.learning.metrics import measure
from nearkin.engine.learning.splits import Split
from nearkin.engine.team import Piece, Team
from nearkin.schema.errors import Problem
from nearkin.schema.models import ClassWeight, Recipe

Verdict = float | str | None
"""On one fold: the score, or why the fit failed, or None where the metric is undefined."""


class Search(NamedTuple):
    counter: Counter
    targets: Targets
    split: Split
    scoring: str


def cross_validate(search: Search, recipes: list[Recipe], team: Team) -> list[list[Verdict]]:
    """For each recipe, its verdict on each fold."""
    families: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, (options, *_) in enumerate(recipes):
        families[counting_key(options), options.model_dump_json(exclude=SELECTING)].append(number)
    parts = [(families[key], fold) for key in sorted(families) for fold in range(search.split.folds)]
    progress = one_thread_each(team, len(parts))

    def work(part: int) -> Piece:
        numbers, fold = parts[part]
        verdicts = _try_family(search, [recipes[number] for number in numbers], fold, progress[part])
        return {"verdicts": np.frombuffer(msgspec.json.encode(verdicts), np.uint8)}

    verdicts: list[list[Verdict]] = [[] for _ in recipes]
    for (numbers, _), piece in zip(parts, team.spread(work, len(parts)), strict=True):
        for number, verdict in zip(numbers, msgspec.json.decode(piece["verdicts"].tobytes()), strict=True):
            verdicts[number].append(verdict)
    return verdicts


def _try_family(search: Search, recipes: list[Recipe], fold: int, team: Team) -> list[Verdict]:
    training, asked = search.split.tuning_rows(without=fold), search.split.rows(fold)
    targets, actual = search.targets._replace(values=search.targets.values[training]), search.targets.values[asked]
    options = recipes[0].vectorizer
    sample = Sample(search.counter(options), training, asked, options, team)

    verdicts: list[Verdict] = [None] * len(recipes)
    paths = list(_paths(sample, recipes).items())
    for done, ((packed, *_), numbers) in enumerate(paths):
        stage = team.during(done / len(paths), (done + 1) / len(paths))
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
            fits = fit_alphas(features, int(kept.sum()), targets, recipe, alphas, True, stage)
            for alpha, fit in zip(alphas, fits, strict=True):
                predicted = fit.predict(others, stage.during(1, 1))[0]
                found[alpha] = measure(actual, predicted, targets.classes)[search.scoring]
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
