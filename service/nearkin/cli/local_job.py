"""One job with no service: the steps of the API and of a worker, on the same functions."""

from collections.abc import Callable, Iterator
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
from nearkin.client.saving import format_of
from nearkin.documents.attachment import attach_documents
from nearkin.documents.intake import take_in
from nearkin.documents.preparation import Counterpart, prepare
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.team import Team
from nearkin.errors import CannotRun
from nearkin.formats.json_text import as_batch
from nearkin.formats.matrices import dense_matrix, term_matrix
from nearkin.formats.reading import Upload, read_upload
from nearkin.formats.records import Records
from nearkin.formats.writing import json_rows, write_table
from nearkin.schema.documents import FieldChoice
from nearkin.schema.job_types import parse_job
from nearkin.schema.jobs import MAIN_TABLE, TableQuery
from nearkin.settings import Settings, usable_cores

_BATCH_BYTES = 4 << 20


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
        is_matrix = self.type == "vectorize" and destination.table in (None, MAIN_TABLE) and not destination.fields
        if "npz" in map(format_of, destination.files) and not is_matrix:
            raise CannotRun(".npz is only for the rows of `vectorize`, without --fields.")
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
        if self._against_file is not None:
            against, against_fields = self._read_against(self._against_file)
            counterpart = Counterpart(job.vectorizer, against_fields)
        job, intake = prepare(job, self._records(body, self._sheet), counterpart)
        self._inputs = Inputs(Documents.of(intake), against, against_fields, model)
        del intake

        self._result = analyse(self._inputs, job, Team(usable_cores(), watch) if watch else Team(usable_cores()))
        self.params, self.summary = self._result.job.model_dump(), self._result.summary
        self.warnings = self._result.warnings

    def save_model(self) -> None:
        if self._job.saves_model() and (model := self._result.model):
            model_files.save_model(self._model_name, model.about, model.content)

    def table(self, name: str, *, fields: str | None) -> "LocalTable":
        tables, chosen = self._result.tables, TableQuery.parse({"fields": fields}).fields
        if name not in tables:
            raise CannotRun(f"--table: This job has no table {name!r}. It has {', '.join(tables)}.")

        def attach(rows: pa.RecordBatch) -> pa.RecordBatch:
            return attach_documents(rows, chosen, self._result.job, self._fetch)

        return LocalTable(tables[name], attach, self._matrix)

    def write_report(self, file: IO[bytes], breakdown: str | None) -> None:
        from nearkin.reports.source import ReportSource, render_report

        result, against = self._result, self._inputs.against
        source = ReportSource(
            result.job,
            msgspec.json.decode(msgspec.json.encode(result.summary)),
            result.warnings,
            result.tables.__getitem__,
            lambda sequences: self._fetch("document", sequences),
            lambda sequences: self._fetch("b_document", sequences),
            breakdown,
            against_pieces=lambda: [against.table] if against else [],
        )
        file.write(render_report(source).encode())

    def _records(self, body: Body, sheet: str | None) -> Records:
        body.file.seek(0)
        upload = Upload(body.file.read(), body.media_type, "", self._encoding, sheet, self._job.field_names())
        return read_upload(upload, self._settings.max_unpacked_bytes)

    def _read_against(self, file: str) -> tuple[Documents, list[str] | None]:
        """By the job's own id and text fields, where the file has them."""
        with body_of(file) as body:
            records = self._records(body, None)
        intake = take_in(records, FieldChoice(), usual_fields=self._job.text_fields, usual_id=self._job.id_field)
        if not intake.ids:
            raise CannotRun("--against: That file has no documents.")
        return Documents.of(intake), intake.text_fields

    def _fetch(self, column: str, sequences: Array) -> Documents:
        theirs = self._inputs.against if column == "b_document" else None
        return Documents((theirs or self._inputs.documents).table.take(sequences))

    def _matrix(self) -> Iterator[bytes]:
        tables = self._result.tables
        if self._job.vectorizer.lsa:
            return dense_matrix(tables[MAIN_TABLE]["vector"])
        return term_matrix(tables[MAIN_TABLE]["terms"], tables["vocabulary"]["term"])


@dataclass(frozen=True)
class LocalTable:
    rows: pa.Table
    attach: Callable[[pa.RecordBatch], pa.RecordBatch]
    matrix: Callable[[], Iterator[bytes]]

    def __len__(self) -> int:
        return len(self.rows)

    def head(self, rows: int) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, json_rows(self.attach(as_batch(self.rows[:rows]))).to_pylist()))

    def write(self, file: IO[bytes], format: Any) -> None:
        file.writelines(self.matrix() if format == "npz" else write_table(format, self._pages))

    def _pages(self) -> Iterator[pa.RecordBatch]:
        size = max(1, len(self) * _BATCH_BYTES // max(self.rows.nbytes, 1))
        for start in range(0, max(len(self), 1), size):
            yield self.attach(as_batch(self.rows.slice(start, size)))
