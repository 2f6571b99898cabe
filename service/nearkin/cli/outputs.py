"""Where a job's results go: files, a pipe or the terminal. They may be this process's own, or a service's."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from nearkin.cli.errors import in_options
from nearkin.cli.matches import compared_line, id_columns, telling_columns, with_records
from nearkin.cli.terminal import print_table, printable, say, summary_line
from nearkin.errors import CannotRun
from nearkin.interface.bodies import scratch_file
from nearkin.interface.results import Result
from nearkin.interface.saving import format_of, replacing, require_writable
from nearkin.interface.tables import Table
from nearkin.schema.documents import TextField
from nearkin.schema.job_types import JOB_TYPES
from nearkin.schema.jobs import MAIN_TABLE, JobParameters
from nearkin.schema.tables import ResultTable

_PREVIEW_ROWS = 10
_LONGEST_PREVIEW = 40


@dataclass(frozen=True)
class Destination:
    files: list[Path]
    format: str | None = None
    table: str | None = None
    fields: str | None = None
    breakdown: str | None = None
    filter: Any = None

    def check(self, inputs: list[str | None]) -> None:
        """Before the work, so that none is wasted. An input of "-" is standard input."""
        formats = list(map(format_of, self.files))
        if self.format and self.files:
            raise CannotRun("--format is for standard output. With -o, the extension picks the format.")
        if self.breakdown and "html" not in formats:
            raise CannotRun("--breakdown is for the report. Add -o report.html.")
        if set(formats) == {"html"} and (self.table or self.fields or self.filter):
            raise CannotRun("--table, --fields and --where do not change the report. Add an -o for the table.")
        if self.format in ("parquet", "arrow") and sys.stdout.isatty():
            raise CannotRun(f"--format {self.format} is not text. Send it to a pipe, or use -o.")
        for path in self.files:
            require_writable(path)
            _require_no_input(path, inputs)

    def check_for(self, job_type: type[JobParameters]) -> None:
        """What a job of this type cannot give."""
        table = job_type.table(self.table or MAIN_TABLE)
        if "npz" in map(format_of, self.files):
            job_type.require_matrix(table.name, has_fields=bool(self.fields))
        if self.breakdown:
            job_type.require_breakdown()

    def deliver(self, job: Result) -> None:
        for warning in job.warnings:
            say(f"nearkin: warning: {in_options(warning)}")
        if self.files or self.format or not sys.stdout.isatty():
            self._write(job)
            if sys.stderr.isatty() and self.files:
                for line in _summary_lines(job):
                    say(line)
                say(f"Wrote {' and '.join(map(str, self.files))}.")
                self._advise(job)
        else:
            self._preview(job)

    def _write(self, job: Result) -> None:
        rows = partial(job.table, self.table or MAIN_TABLE, filter=self.filter)
        for path in self.files:
            with replacing(path) as file:
                if format_of(path) == "html":
                    job.write_report(file, self.breakdown)
                else:
                    rows(fields=self._fields_for(job, format_of(path))).write(file, format_of(path))
        if not self.files:
            format = self.format or "ndjson"
            print_whole(rows(fields=self._fields_for(job, format)), format)

    def _fields_for(self, job: Result, format: str) -> str | None:
        """Unasked, a table that sets records side by side has enough of their fields to tell which are meant."""
        if self.fields or not self._table_of(job).is_side_by_side:
            return self.fields
        if format == "xlsx":
            return "*"
        return json.dumps(ids) if (ids := id_columns(job.summary)) else None

    def _table_of(self, job: Result) -> ResultTable:
        name = self.table or MAIN_TABLE
        return next((table for table in _tables_of(job) if table.name == name), ResultTable(name))

    def _advise(self, job: Result) -> None:
        table = self._table_of(job)
        for path in self.files:
            if table.is_to_answer and format_of(path) in ("csv", "xlsx"):
                say(f"Write yes or no under `match` where you can. Then run this again with --answers {path}.")
            elif table.is_side_by_side and format_of(path) == "csv" and not self.fields:
                say("--fields '*' adds the records' own columns, which a .xlsx has by default.")

    def _preview(self, job: Result) -> None:
        tables, is_match = _tables_of(job), job.type == "match"
        name = self.table or next((table.name for table in tables if table.is_telling), MAIN_TABLE)
        has_text = self.fields or any(table.is_documents for table in tables if table.name == name)
        text_field = TextField.parse_all(job.params.get("text_fields"))[0].name
        telling = telling_columns(job.summary) if is_match else [text_field]
        rows = job.table(name, fields=self.fields if has_text else json.dumps(telling), filter=self.filter)
        total = len(rows)
        first = rows.head(_LONGEST_PREVIEW if total <= _LONGEST_PREVIEW else _PREVIEW_ROWS)
        print(*map(printable, _summary_lines(job)), sep="\n", end="\n\n")
        if first:
            print_table([with_records(row, job.summary) for row in first] if is_match and not has_text else first)
            print(f"\n{len(first):,} of the {total:,} rows of the table `{name}`.", end=" ")
        print("Save with -o results.xlsx or -o report.html.")
        for table in tables:
            if table.is_documents and table.name != name:
                print(f"--table {table.name} gives the documents {table.caption.lower()}.")
        if job.summary.get("conflicts") and name != "conflicts":
            print("--table conflicts gives the close pairs that were kept, with the words that differ.")
        if job.summary.get("review"):
            print("--table review -o review.xlsx gives the pairs that are most worth your yes or no.")


def _tables_of(job: Result) -> tuple[ResultTable, ...]:
    return JOB_TYPES.get(job.type, JobParameters).tables  # a newer service may have other types


def _summary_lines(job: Result) -> list[str]:
    return [summary_line(job.summary), *([compared_line(job.summary)] if job.type == "match" else [])]


def print_whole(rows: Table, format: str) -> None:
    """Through a scratch file, so that a download that breaks off can start again."""
    with scratch_file() as file:
        rows.write(file, format)
        file.seek(0)
        if sys.stdout.isatty():
            for line in file:
                print(printable(line.decode().rstrip("\r\n")))
        else:
            shutil.copyfileobj(file, sys.stdout.buffer, 1 << 20)


def _require_no_input(path: Path, inputs: list[str | None]) -> None:
    target = path.expanduser().resolve()
    if target.exists() and any(_is_read(target, source) for source in filter(None, inputs)):
        raise CannotRun(f"{path} is an input, and would be overwritten. Choose another name.")


def _is_read(target: Path, source: str) -> bool:
    if source == "-":
        return os.path.samestat(target.stat(), os.fstat(0))
    path = Path(source).expanduser()
    return os.path.exists(path) and any(map(path.samefile, [target, *target.parents]))  # noqa: PTH110 (JSON may be too long for a path)
