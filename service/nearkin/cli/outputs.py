"""Where a job's results go: files, a pipe or the terminal. They may be this process's own, or a service's."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from nearkin.cli.terminal import print_table, printable, say, summary_line
from nearkin.client.bodies import scratch_file
from nearkin.client.saving import format_of, replacing
from nearkin.errors import CannotRun

_PREVIEW_ROWS = 10
_LONGEST_PREVIEW = 40


class Rows(Protocol):
    def __len__(self) -> int: ...
    def head(self, rows: int) -> list[dict[str, Any]]: ...
    def write(self, file: IO[bytes], format: str) -> None: ...


class Results(Protocol):
    type: str
    params: dict[str, Any]
    summary: dict[str, Any]
    warnings: list[str]

    def table(self, name: str, *, fields: str | None) -> Rows: ...
    def write_report(self, file: IO[bytes], breakdown: str | None) -> None: ...


# For people, these tables say more than the first rows do.
_TELLING_TABLES = {"duplicates": "groups", "cluster": "clusters"}


@dataclass(frozen=True)
class Destination:
    files: list[Path]
    format: str | None = None
    table: str | None = None
    fields: str | None = None
    breakdown: str | None = None

    def check(self, inputs: list[str | None]) -> None:
        """Before the work, so that none is wasted. An input of "-" is standard input."""
        formats = list(map(format_of, self.files))
        if self.format and self.files:
            raise CannotRun("--format is for standard output. With -o, the extension picks the format.")
        if self.breakdown and "html" not in formats:
            raise CannotRun("--breakdown is for the report. Add -o report.html.")
        if set(formats) == {"html"} and (self.table or self.fields):
            raise CannotRun("--table and --fields do not change the report. Add an -o for the table.")
        for path in self.files:
            require_writable(path, inputs)

    def deliver(self, results: Results) -> None:
        for warning in results.warnings:
            say(f"nearkin: warning: {warning}")
        if self.files or self.format or not sys.stdout.isatty():
            self._write(results)
            if sys.stderr.isatty() and self.files:
                say(summary_line(results.summary))
                say(f"Wrote {' and '.join(map(str, self.files))}.")
        else:
            self._preview(results)

    def _write(self, results: Results) -> None:
        rows = results.table(self.table or "rows", fields=self.fields)
        for path in self.files:
            with replacing(path) as file:
                if format_of(path) == "html":
                    results.write_report(file, self.breakdown)
                else:
                    rows.write(file, format_of(path))
        if not self.files:
            print_whole(rows, self.format or "ndjson")

    def _preview(self, results: Results) -> None:
        name = self.table or _TELLING_TABLES.get(results.type, "rows")
        texts = [spelling.rpartition("^")[0] or spelling for spelling in results.params.get("text_fields") or []]
        with_text = texts[0] if texts and name in ("rows", "groups", "pairs") and "," not in texts[0] else None
        rows = results.table(name, fields=self.fields or with_text)
        total = len(rows)
        first = rows.head(_LONGEST_PREVIEW if total <= _LONGEST_PREVIEW else _PREVIEW_ROWS)
        print(printable(summary_line(results.summary)), end="\n\n")
        if first:
            print_table(first)
            print(f"\n{len(first):,} of the {total:,} rows of the table `{name}`.", end=" ")
        print("Save with -o results.xlsx or -o report.html.")
        if results.type == "duplicates" and name != "kept":
            print("--table kept gives the documents without their duplicates.")


def print_whole(rows: Rows, format: str) -> None:
    """Through a scratch file, so that a download that breaks off can start again."""
    with scratch_file() as file:
        rows.write(file, format)
        file.seek(0)
        if sys.stdout.isatty():
            for line in file:
                print(printable(line.decode().rstrip("\r\n")))
        else:
            shutil.copyfileobj(file, sys.stdout.buffer, 1 << 20)


def require_writable(path: Path, inputs: list[str | None]) -> None:
    target = path.expanduser().resolve()
    if target.exists() and not target.is_file():
        raise CannotRun(f"Cannot write {path}: it is not a file.")
    if not target.parent.is_dir():
        raise CannotRun(f"Cannot write {path}: there is no such folder.")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise CannotRun(f"Cannot write {path}: permission denied.")
    if target.exists() and any(_is_read(target, source) for source in filter(None, inputs)):
        raise CannotRun(f"{path} is an input, and would be overwritten. Choose another name.")


def _is_read(target: Path, source: str) -> bool:
    if source == "-":
        return os.path.samestat(target.stat(), os.fstat(0))
    path = Path(source).expanduser()
    return path.exists() and any(map(path.samefile, [target, *target.parents]))
