"""The settings that `train` chooses where the user has not."""

from typing import Any

from nearkin.analyses.train.targets import Target
from nearkin.engine.learning.counts import Counter
from nearkin.engine.selection import frequency_bounds
from nearkin.schema.models import Grid, TrainJob
from nearkin.schema.vectorizer import Vectorizer

WORD_GRAMS, CHARACTER_GRAMS = [1, 2], [3, 5]
ENOUGH_FOR_PAIRS = 5000
"""With fewer documents, pairs of words recur too seldom to learn from."""
MOST_BYTES_FOR_PAIRS = 100_000_000
"""On more text, the pairs alone would take gigabytes."""
MANY_TERMS = 200_000
"""Past this, the terms of a single document are most of a model, and add next to nothing."""
USUAL_WEIGHTS = 32_000_000
ALPHA_PATHS = {
    "ridge": [0.1, 0.3, 1.0, 3.0, 10.0],
    "logistic": [0.01, 0.03, 0.1, 0.3],
    "naive_bayes": [0.01, 0.03, 0.1, 0.3, 1.0],
    "linear_svm": [0.3, 1.0, 3.0],
}


def with_defaults(job: TrainJob, target: Target, count: Counter, text_bytes: int) -> TrainJob:
    """The job with nothing left open, so that sending its parameters again gives the same result."""
    is_regression, plain = target.task == "regression", Vectorizer()
    # A collection's vectorizer arrives after `auto` is known, and what it sets stands too.
    free: set[str] = {name for name in job.auto or () if getattr(job.vectorizer, name) == getattr(plain, name)}
    settings: dict[str, Any] = {
        "task": target.task,
        "algorithm": job.algorithm or ("ridge" if is_regression else "linear_svm"),
        "scoring": job.scoring or ("mae" if is_regression else "accuracy"),
        "auto": [],
    }
    if job.vectorizer.preset == "default":
        settings["vectorizer"] = _chosen_vectorizer(job.vectorizer, free, target, count, text_bytes)
    job = job.model_copy(update=settings)
    if job.tune is True:
        job = job.model_copy(update={"tune": _grids(job, free)})
    if job.alpha is None and not any("algorithm" in grid for grid in job.grids()):
        job = job.model_copy(update={"alpha": job.default_alpha(settings["algorithm"])})
    return job


def _chosen_vectorizer(
    options: Vectorizer, free: set[str], target: Target, count: Counter, text_bytes: int
) -> Vectorizer:
    """It goes by the task and the size of the corpus, and never by a score, which would leak the test."""
    room = USUAL_WEIGHTS // max(target.targets.classes, 1)
    suits_pairs = target.labelled.sum() >= ENOUGH_FOR_PAIRS and text_bytes <= MOST_BYTES_FOR_PAIRS
    if "ngram_range" in free and options.analyzer != "word":
        options = options.model_copy(update={"ngram_range": CHARACTER_GRAMS})
    elif "ngram_range" in free and target.labels and suits_pairs:
        paired = options.model_copy(update={"ngram_range": WORD_GRAMS})
        # About a quarter of them recur. Where even those do not fit, common pairs would crowd out telling words.
        options = paired if len(count(paired).terms) <= 4 * room else options
    if not free & {"min_df", "max_features"}:
        return options
    terms = len(count(options).terms)
    if "min_df" in free and terms > MANY_TERMS and frequency_bounds(options, int(target.labelled.sum()))[1] >= 4:
        options = options.model_copy(update={"min_df": 2})
    return options.model_copy(update={"max_features": room}) if "max_features" in free and terms > room else options


def _grids(job: TrainJob, free: set[str]) -> list[Grid]:
    options = job.vectorizer
    shared: Grid = {"min_df": [1, 2]} if "min_df" in free and options.min_df == 1 else {}
    if job.algorithm in ALPHA_PATHS:
        shared["alpha"] = ALPHA_PATHS[job.algorithm] if job.alpha is None else [job.alpha]
    if job.scoring == "macro_f1" and not job.class_weight:
        shared["class_weight"] = [None, "balanced"]
    if "ngram_range" not in free:
        return [shared or {"ngram_range": [options.ngram_range]}]
    if options.analyzer != "word":
        return [{"ngram_range": [[2, 4], CHARACTER_GRAMS], **shared}]
    grids = [{"ngram_range": [[1, 1], WORD_GRAMS], **shared}]
    if "analyzer" in free and not (options.stem or options.lemmatize or options.synonyms or options.stop_words):
        grids.append({"analyzer": ["char_wb"], "ngram_range": [[2, 4]], **shared})
    return grids
