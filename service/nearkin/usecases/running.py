"""Runs a job in this process, as a worker would, and holds its results in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import pyarrow as pa

from nearkin.analyses.base import Inputs
from nearkin.analyses.model import Model
from nearkin.analyses.run import analyse
from nearkin.documents.intake import KeptIntake
from nearkin.documents.partitions import in_partitions, whole_table
from nearkin.documents.results import Results
from nearkin.documents.rows import batches_of
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.stages import Deferred, Stages
from nearkin.engine.team import Team
from nearkin.schema.jobs import JobParameters
from nearkin.usecases.catalog import Catalog
from nearkin.usecases.preparing import JobRequest, prepare_job


class LoadedJob(NamedTuple):
    """A prepared job, with all that it reads in memory."""

    job: JobParameters
    documents: Documents
    against: Documents | None
    against_fields: list[str] | None
    model: Model | None


def load_job(request: JobRequest, catalog: Catalog) -> LoadedJob:
    model = catalog.load_model(name) if (name := request.job.reads_model()) else None
    prepared = prepare_job(request, catalog, model.about if model else None)
    assert not isinstance(prepared.intake, KeptIntake)
    assert not isinstance(prepared.against_intake, KeptIntake)
    if prepared.intake is None:
        documents = Documents.concat(catalog.job(str(prepared.job.from_job)).pieces())
    else:
        documents = prepared.intake.documents
    against = None if prepared.against_intake is None else prepared.against_intake.documents
    return LoadedJob(prepared.job, documents, against, prepared.against_fields, model)


def run_job(loaded: LoadedJob, team: Team) -> tuple[Results, Model | None]:
    """Gives the results, and the model if the job made one."""
    job, documents, against, against_fields, model = loaded
    inputs = Inputs(
        in_partitions(documents),
        in_partitions(against) if against else (),
        against_fields,
        Deferred(model) if model else None,
    )
    done = analyse(inputs, job, Stages(team))
    summary = msgspec.json.decode(msgspec.json.encode(done.summary))  # as a service stores it
    tables = {name: HeldRows(whole_table(table)) for name, table in done.tables.items()}
    sides = _HeldDocuments(documents), _HeldDocuments(against) if against else None
    return Results(done.job, summary, done.warnings, tables, *sides, against_fields, datetime.now(UTC)), done.model


@dataclass(frozen=True)
class HeldRows:
    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        return batches_of(self.table[start:stop])


@dataclass(frozen=True)
class _HeldDocuments:
    documents: Documents

    def fetch(self, sequences: Array) -> Documents:
        return self.documents.take(sequences)  # numbered from 0, with no gaps

    def column_changes(self) -> list[int]:
        return []

    def pieces(self) -> list[pa.Table]:
        return [self.documents.table]
