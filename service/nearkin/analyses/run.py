"""Runs the analysis that a job asks for. Each job type has a module here, with a function of the same name."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import pyarrow as pa

from nearkin.analyses.base import Context, Inputs, Outcome
from nearkin.analyses.model import Model
from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import MAIN_TABLE, JobParameters


@dataclass(frozen=True)
class Finished:
    """An analysis's `Outcome`, completed with what every job has."""

    job: JobParameters
    tables: dict[str, pa.Table]
    summary: dict[str, Any]
    warnings: list[str]
    model: Model | None


def analyse(inputs: Inputs, job: JobParameters, team: Team) -> Finished:
    if job.matches_against() and not inputs.against:  # or its documents would be matched with each other
        raise Problem(Code.INVALID_PARAMETER, "`against`: That collection has no documents.")
    if job.filter is not None:
        inputs = replace(inputs, documents=inputs.documents.where(job.filter))
        if not len(inputs.documents):
            raise Problem(Code.INVALID_PARAMETER, "`filter`: No document passes it. Check its values.")
    context = Context.of(inputs, job, team)
    outcome: Outcome = getattr(import_module(f"nearkin.analyses.{job.type}"), job.type)(context, job)
    tables = {MAIN_TABLE: outcome.rows, **outcome.tables}
    assert tables.keys() <= {table.name for table in job.tables}, "The schema's `tables` should list each table."
    summary = {"documents": len(inputs.documents)} | outcome.summary
    return Finished(outcome.job or job, tables, summary, context.warnings, outcome.model)
