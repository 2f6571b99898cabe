"""Learns to predict a field from the text, and measures the result on documents that it has not seen."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, Outcome
from nearkin.analyses.model import Model
from nearkin.analyses.train.defaults import with_defaults
from nearkin.analyses.train.tables import classes_table, terms_table, worst_mistakes
from nearkin.analyses.train.targets import NAMED_ROWS, Target, name_rows, read_target
from nearkin.analyses.train.trials import run_trials, trials_table
from nearkin.engine.arrays import Array
from nearkin.engine.identical import first_identical_in
from nearkin.engine.learning.counts import Counted, Counter
from nearkin.engine.learning.fitting import WITH_PROBABILITIES
from nearkin.engine.learning.metrics import LOWER_IS_BETTER, measure
from nearkin.engine.learning.search import Search
from nearkin.engine.learning.splits import TEST, Split, split_rows
from nearkin.engine.learning.training import Trained, train_recipe
from nearkin.engine.score import unit_vectors
from nearkin.engine.team import Team
from nearkin.formats.json_text import json_column
from nearkin.schema.errors import Code, Problem
from nearkin.schema.models import FEWEST_DOCUMENTS, Recipe, TrainJob
from nearkin.schema.vectorizer import Vectorizer

WARM_UP = [{"target": "number"}, {"target": "label"}]
FEW_TESTED = 30


def train(context: Context, job: TrainJob) -> Outcome:
    target, stages, counting = read_target(context, job), context.stages, context.stages.during(0, 0)
    count = Counter(partial(context.own.count, stages=counting), counting.team)
    split = _split(context, job, target, _copies(count(Vectorizer()), counting.team))
    job = with_defaults(job, target, count, count(Vectorizer()).text_bytes).model_copy(update={"cv": split.folds})
    tuning_share = 0.8 if job.tune else 0.0
    search = Search(target.targets, split, str(job.scoring))
    trials = run_trials(job, search, count, context.warnings, stages.during(0, tuning_share))
    best_params = trials[0].params if trials else None
    recipe = job.recipe(best_params or {})
    trained = train_recipe(count(recipe.vectorizer), target.targets, split, recipe, stages.during(tuning_share, 1))
    if not trained.linear.converged:
        advice = "Use `ridge`" if recipe.algorithm == "linear" else "Raise `alpha`, or use `norm: l2`"
        context.warnings.append(f"The fit stopped before it had fully settled. {advice}.")

    rows, test = _rows(context, target, split, trained, recipe), split.rows(TEST)
    tables = {
        "trials": trials_table(trials),
        "terms": terms_table(trained, target),
        "mistakes": rows.take(worst_mistakes(trained, target)),
    }
    if target.labels:
        tables["classes"] = classes_table(trained, target, test)
    quality = _quality(target, split, trained) | {"best_params": best_params}
    if len(test) >= FEW_TESTED and not _beats_baseline(quality, search.scoring):
        advice = "If a class is rare, try `class_weight: balanced`" if target.labels else "Try `tune: true`"
        context.warnings.append(f"By `{job.scoring}`, the model is no better than one that ignores the text. {advice}.")
    summary = {
        "empty": trained.empty,
        "terms": len(trained.vectorizer.terms),
        "task": target.task,
        "classes": len(target.labels) or None,
        "labelled": int(target.labelled.sum()),
        "unlabelled": int((~target.labelled).sum()),
        "tested": len(test),
        "trials": len(trials),
        "failed_trials": sum(trial.error is not None for trial in trials),
        "best_score": trials[0].score if trials else None,
        **quality,
    }
    return Outcome(rows, tables, summary, job, _model(job, target, recipe, trained, quality) if job.model else None)


def _split(context: Context, job: TrainJob, target: Target, groups: Array) -> Split:
    values, classes = target.targets
    firsts = np.flatnonzero(target.labelled)[np.unique(groups[target.labelled], return_index=True)[1]]
    if len(firsts) < FEWEST_DOCUMENTS:
        detail = f"Training and testing need {FEWEST_DOCUMENTS} different texts that have one, and there are"
        raise Problem(Code.INVALID_PARAMETER, f"`target`: {detail} {len(firsts)}. Add documents.")
    split = split_rows(
        groups, values if classes else np.zeros_like(groups), target.labelled, job.test_size, job.cv, job.seed
    )

    if split.folds < job.cv:
        context.warnings.append(f"`cv`: There are only enough different texts for {split.folds} folds.")
    if (tested := len(split.rows(TEST))) < FEW_TESTED:
        context.warnings.append(f"The metrics rest on only {tested} of the documents, so they say little.")
    if classes:
        texts = np.bincount(np.unique((groups * classes + values)[target.labelled]) % classes, minlength=classes)
        if len(rare := np.flatnonzero(target.labelled & (texts <= split.folds)[values])):
            named = name_rows(context, rare, [target.labels[value] for value in values[rare[:NAMED_ROWS]]])
            context.warnings.append(
                f"`target`: These rows' classes have too few texts for the test and {split.folds} folds: {named}. "
                "The model learns them, but its metrics hardly cover them."
            )
    return split


def _copies(words: Counted, team: Team) -> Array:
    """For each row, the first that has the same words, whatever their order, letter case and punctuation."""
    counts, width = words.matrix._replace(values=words.matrix.values.astype(np.float64)), len(words.terms)
    return first_identical_in(unit_vectors(counts, width, team), team)


def _quality(target: Target, split: Split, trained: Trained) -> dict[str, Any]:
    test, (values, classes) = split.rows(TEST), target.targets
    guess = target.targets.baseline(split.tuning_rows())
    baseline = measure(values[test], np.full(len(test), guess), classes)
    return {
        "metrics": measure(values[test], trained.predictions[test], classes),
        "baseline": baseline,
        "baseline_prediction": target.labels[int(guess)] if classes else guess,
    }


def _beats_baseline(quality: dict[str, Any], scoring: str) -> bool:
    own, baseline = (quality[side][scoring] or 0 for side in ("metrics", "baseline"))
    return bool(own < baseline if scoring in LOWER_IS_BETTER else own > baseline)


def _rows(context: Context, target: Target, split: Split, trained: Trained, recipe: Recipe) -> pa.Table:
    columns = {
        "prediction": pa.array(trained.predictions),
        "actual": pa.array(target.targets.values, mask=~target.labelled),
    }
    if target.labels:
        columns = {name: json_column(target.labels).take(classes) for name, classes in columns.items()}
    if recipe.algorithm in WITH_PROBABILITIES:
        columns["probability"] = pa.array(trained.confidences.round(6))
    sides = pa.array((split.places == TEST).astype(np.int8), mask=~target.labelled)
    return context.own.keys.get().row_table(**columns, split=pa.array(["train", "test"], pa.large_string()).take(sides))


def _model(job: TrainJob, target: Target, recipe: Recipe, trained: Trained, quality: dict[str, Any]) -> Model:
    about = {
        "kind": target.task,
        "target": job.target,
        "algorithm": recipe.algorithm,
        "alpha": recipe.alpha,
        "class_weight": recipe.class_weight,
        "classes": target.labels or None,
        "documents": int(target.labelled.sum()),
        **quality,
        "text_fields": job.text_fields,
        "id_field": job.id_field,
    }
    return Model.of(
        about, trained.vectorizer, {"weights": trained.linear.padded, "intercepts": trained.linear.intercepts}
    )
