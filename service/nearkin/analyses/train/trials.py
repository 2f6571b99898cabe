"""Runs a grid's trials, lists them, and names the winner."""

from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa

from nearkin.engine.learning.counts import Counter
from nearkin.engine.learning.metrics import LOWER_IS_BETTER
from nearkin.engine.learning.search import Search, Verdict, cross_validate
from nearkin.engine.stages import Stages
from nearkin.formats.json_text import json_column
from nearkin.schema.errors import Code, Problem
from nearkin.schema.models import Recipe, TrainJob


class Trial(NamedTuple):
    params: dict[str, Any]
    score: float | None
    error: str | None


def run_trials(job: TrainJob, search: Search, count: Counter, warnings: list[str], stages: Stages) -> list[Trial]:
    """Best first, and in the grid's order where they tie. The failed ones are last."""
    grid = job.trials()
    recipes: dict[int, Recipe] = {}
    verdicts: dict[int, list[Verdict]] = {}
    for number, params in enumerate(stages.team.during(0, 0).tracked(grid)):
        try:
            recipes[number] = job.recipe(params)
        except Problem as problem:
            verdicts[number] = [problem.detail]
    warnings += sorted({text for recipe in recipes.values() for text in recipe.vectorizer.warnings()} - {*warnings})
    if recipes:
        verdicts |= zip(recipes, cross_validate(search, count, list(recipes.values()), stages), strict=True)

    trials = [_trial(params, verdicts[number], search.scoring) for number, params in enumerate(grid)]
    sign = 1 if search.scoring in LOWER_IS_BETTER else -1
    trials.sort(key=lambda trial: (trial.score is None, sign * (trial.score or 0)))
    if trials and trials[0].error:
        raise Problem(Code.INVALID_PARAMETER, f"`tune`: Every trial failed. The first: {trials[0].error}")
    return trials


def trials_table(trials: list[Trial]) -> pa.Table:
    return pa.table(
        {
            "params": json_column([trial.params for trial in trials]),
            "score": pa.array([trial.score for trial in trials], pa.float64()),
            "error": pa.array([trial.error for trial in trials], pa.large_string()),
        }
    )


def _trial(params: dict[str, Any], verdicts: list[Verdict], scoring: str) -> Trial:
    errors = [verdict for verdict in verdicts if isinstance(verdict, str)]
    scores = [verdict for verdict in verdicts if isinstance(verdict, float)]
    if scores and not errors:
        return Trial(params, fmean(scores), None)
    undefined = f"`{scoring}` is undefined where a fold's targets are all equal. Choose another `scoring`."
    return Trial(params, None, errors[0] if errors else undefined)
