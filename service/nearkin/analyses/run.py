"""Runs the analysis that a job asks for. Each job type has a module here, with a function of the same name."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from nearkin.analyses.base import Context, Inputs, Outcome
from nearkin.analyses.model import Model
from nearkin.analyses.sides import Side
from nearkin.documents.partitions import ResultRows
from nearkin.engine.stages import Stages
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import MAIN_TABLE, JobParameters


@dataclass(frozen=True)
class Finished:
    """An analysis's `Outcome`, completed with what every job has."""

    job: JobParameters
    tables: dict[str, ResultRows]
    summary: dict[str, Any]
    warnings: list[str]
    model: Model | None


def analyse(inputs: Inputs, job: JobParameters, stages: Stages) -> Finished:
    own = Side(inputs.documents, TextField.parse_all(job.text_fields), stages)
    reference = Side(inputs.against, TextField.parse_all(inputs.against_fields), stages) if inputs.against else None
    if job.matches_against() and not reference:  # or its documents would be matched with each other
        raise Problem(Code.INVALID_PARAMETER, "`against`: That collection has no documents.")
    if job.filter is not None and not (own := own.where(job.filter)):
        raise Problem(Code.INVALID_PARAMETER, "`filter`: No document passes it. Check its values.")
    context = Context(own, reference, inputs.model, stages, job.warnings())
    with stages.team.in_charge():
        outcome: Outcome = getattr(import_module(f"nearkin.analyses.{job.type}"), job.type)(context, job)
    tables = {MAIN_TABLE: outcome.rows, **outcome.tables}
    assert tables.keys() <= {table.name for table in job.tables}, "The schema's `tables` should list each table."
    summary = {"documents": len(own)} | outcome.summary
    return Finished(outcome.job or job, tables, summary, context.warnings, outcome.model)
