"""Made-up documents whose words hint at a number and at a class."""

import json

import numpy as np

from nearkin.analyses.base import Inputs
from nearkin.analyses.run import analyse
from nearkin.documents.intake import take_in
from nearkin.documents.partitions import in_partitions
from nearkin.engine.stages import Deferred, Stages
from nearkin.engine.team import Team
from nearkin.formats.records import Records
from nearkin.schema.job_types import parse_job
from tests.local_jobs import _rows, with_whole_tables


def reviews(size, classes=3, seed=0, words=300):
    random, worth = np.random.default_rng(seed), np.random.default_rng(99).normal(size=words)
    documents = []
    for row in range(size):
        label = int(random.integers(classes))
        odds = np.where(np.arange(words) % classes == label, 1.5 * classes, 1) / np.arange(3, words + 3)
        chosen = random.choice(words, random.integers(6, 25), p=odds / odds.sum())
        stars = 50 + 10 * worth[chosen].mean() + random.normal(0, 0.5)
        text = " ".join(f"w{word}" for word in chosen)
        documents.append({"id": f"r{row}", "text": f"the {text}", "stars": float(stars), "team": f"t{label}"})
    return documents


def column(documents, name):
    return np.array([document[name] for document in documents])


def result_of(type, documents, saved=None, team=None, stages=None, **parameters):
    job = parse_job({"type": type, "model": "m", **parameters})
    intake = take_in(Records.of_json([json.dumps(document).encode() for document in documents], str), job)
    job = job.model_copy(update={"text_fields": intake.text_fields})
    inputs = Inputs(in_partitions(intake.documents), model=saved and Deferred(saved))
    return with_whole_tables(analyse(inputs, job, stages or Stages(team or Team(2))))


def predicted(trained, documents, **parameters):
    return _rows(result_of("predict", documents, trained.model, **parameters).tables["rows"])
