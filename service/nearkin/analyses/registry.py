"""Runs the analysis that a job asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from nearkin.analyses.base import Outcome, Study
from nearkin.analyses.cluster import cluster
from nearkin.analyses.duplicates import duplicates
from nearkin.analyses.neighbors import neighbors
from nearkin.analyses.vectorize import vectorize
from nearkin.documents.table import Documents
from nearkin.engine.team import Team
from nearkin.schema.jobs import MAIN_TABLE, JobParameters

ANALYSES: dict[str, Callable[[Study, Any], Outcome]] = {
    "vectorize": vectorize,
    "neighbors": neighbors,
    "duplicates": duplicates,
    "cluster": cluster,
}


@dataclass(frozen=True)
class Result:
    tables: dict[str, pa.Table]
    summary: dict[str, Any]
    warnings: list[str]


def analyse(documents: Documents, job: JobParameters, team: Team) -> Result:
    study = Study(documents, job, team)
    outcome = ANALYSES[job.type](study, job)
    return Result({MAIN_TABLE: outcome.rows, **outcome.tables}, study.summary() | outcome.summary, study.warnings)
