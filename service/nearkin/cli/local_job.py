"""One job with no service: the steps of the API and of a worker, on the same functions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import msgspec
import pyarrow as pa

from nearkin.analyses.base import Inputs
from nearkin.analyses.model import Model
from nearkin.analyses.run import analyse
from nearkin.cli import model_files
from nearkin.cli.outputs import Destination, require_writable
from nearkin.client.bodies import Body, body_of
from nearkin.client.progress import Watcher
from nearkin.documents.against import against_file, naming_other_side
from nearkin.documents.preparation import Counterpart, prepare
from nearkin.documents.results import Results
from nearkin.documents.rows import slices_of
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.team import Team
from nearkin.errors import CannotRun
from nearkin.formats.json_text import as_batch
from nearkin.formats.reading import Upload, read_upload
from nearkin.formats.records import Records
from nearkin.formats.writing import json_rows
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import shown
from nearkin.schema.job_types import parse_job
from nearkin.schema.jobs import TableQuery
from nearkin.schema.similarity import MatchingJob
from nearkin.settings import Settings, usable_cores


class LocalJob:
    """Once it has run, it is read as a job on the service is."""

    def __init__(self, job_type: str, parameters: dict[str, str]) -> None:
        self.type = job_type
        self.params: dict[str, Any] = {}
        self.summary: dict[str, Any] = {}
        self.warnings: list[str] = []
        values = {"type": job_type, **parameters}
        self._sheet, self._encoding = values.pop("sheet", None), values.pop("encoding", None)
        self._against_file, self._model_name = values.get("against"), values.get("model", "")
        # The schema knows these as the names of things on a service.
        if self._against_file is not None:
            values["against"] = "file"
        if model_files.is_path(self._model_name):
            values["model"] = "file"
        self._job = parse_job(values, typed=False)
        self._settings = Settings()

    def check(self, destination: Destination) -> None:
        TableQuery.parse({"fields": destination.fields})
        if saved := self._job.saves_model():
            path = model_files.model_path(self._model_name)
            if model_files.is_path(self._model_name):
                if path.suffix != model_files.EXTENSION:
                    raise CannotRun(f"--model: The name of a model's file should end in {model_files.EXTENSION}.")
                require_writable(path, [])
            if path.exists() and not saved.overwrite:
                raise CannotRun(f"--model: {self._model_name!r} is taken. Choose another name, or add --overwrite.")

    def run(self, body: Body, watch: Watcher | None) -> None:
        job, model, against, against_fields, counterpart = self._job, None, None, None, None
        if job.reads_model():
            model = Model(*model_files.read_model(self._model_name))
            counterpart = Counterpart.of_model(model.about)
        records = self._records(body, self._sheet, job)
        if isinstance(job, MatchingJob) and self._against_file is not None:
            job, counterpart, against = self._read_against(job, self._against_file, records)
            against_fields = job.against_text_fields
        job, intake = prepare(job, records, counterpart)
        inputs = Inputs(intake.documents, against, against_fields, model)
        del intake, records

        done = analyse(inputs, job, Team(usable_cores(), watch) if watch else Team(usable_cores()))
        # Through JSON, as on a service.
        self.params, self.summary = done.job.model_dump(), msgspec.json.decode(msgspec.json.encode(done.summary))
        self.warnings, self._model = self.warnings + done.warnings, done.model
        tables = {name: _HeldTable(table) for name, table in done.tables.items()}
        shelves = _HeldDocuments(inputs.documents), _HeldDocuments(against) if against else None
        self._results = Results(done.job, self.summary, self.warnings, tables, *shelves, against_fields)

    def save_model(self) -> None:
        if self._job.saves_model() and self._model:
            model_files.save_model(self._model_name, self._model.about, self._model.content)

    def table(self, name: str, *, fields: str | None) -> "LocalTable":
        return LocalTable(self._results, name, TableQuery.parse({"fields": fields}).fields)

    def write_report(self, file: IO[bytes], breakdown: str | None) -> None:
        from nearkin.reports.render import render_report

        file.write(render_report(self._results, breakdown).encode())

    def _records(self, body: Body, sheet: str | None, choice: FieldChoice) -> Records:
        body.file.seek(0)
        upload = Upload(body.file.read(), body.media_type, "", self._encoding, sheet, choice.field_names())
        return read_upload(upload, self._settings.max_unpacked_bytes)

    def _read_against(self, job: MatchingJob, file: str, own: Records) -> tuple[MatchingJob, Counterpart, Documents]:
        columns = FieldChoice(
            id_field=job.against_id_field or job.id_field, text_fields=job.against_text_fields or job.text_fields
        )
        with naming_other_side(shown(file, 200)):
            with body_of(file) as body:
                records = self._records(body, None, columns)
            job, counterpart, intake = against_file(job, records, own)
        if job.id_field and not job.against_id_field:
            self.warnings.append(f"{file!r} has no column of ids, so its rows are numbered from 0.")
        return job, counterpart, intake.documents


@dataclass(frozen=True)
class LocalTable:
    results: Results
    name: str
    fields: list[str] | None

    def __len__(self) -> int:
        return len(self.results.rows(self.name))

    def head(self, rows: int) -> list[dict[str, Any]]:
        pages = self.results.pages(self.name, self.fields, stop=rows)
        return [msgspec.json.decode(row) for page in pages for row in json_rows(page).to_pylist()]

    def write(self, file: IO[bytes], format: Any) -> None:
        file.writelines(self.results.file(self.name, self.fields, format))


@dataclass(frozen=True)
class _HeldTable:
    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        return map(as_batch, slices_of(self.table[start:stop]))


@dataclass(frozen=True)
class _HeldDocuments:
    documents: Documents

    def fetch(self, sequences: Array) -> Documents:
        return self.documents.take(sequences)  # numbered from 0, with no gaps

    def pieces(self) -> list[pa.Table]:
        return [self.documents.table]
