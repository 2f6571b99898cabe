"""What commands print: tables for people on a terminal, and JSON lines for programs in a pipe."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from nearkin.interface.progress import Watcher, progress_bar
from nearkin.schema.tables import DOCUMENT_COLUMNS

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_CELL = 400
_NARROWEST_COLUMN = 24


def printable(text: str) -> str:
    """Users' text must not move the cursor, retitle the window or reorder the line."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\t\r\n" else ascii(found[0])[1:-1], text)


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def watching(caption: str) -> AbstractContextManager[Watcher | None]:
    return progress_bar(caption) if sys.stderr.isatty() else nullcontext()


def show_rows(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    """A pipe gets whole rows, and a terminal only the `columns`."""
    if not sys.stdout.isatty():
        for row in rows:
            sys.stdout.buffer.write(json.dumps(row, ensure_ascii=False, separators=(",", ":")).encode() + b"\n")
    elif listed := [{name: row.get(name) for name in columns or row} for row in rows]:
        print_table(listed)
    else:
        print("None.")


def show_record(record: Mapping[str, Any]) -> None:
    if not sys.stdout.isatty():
        show_rows([record])
        return
    for line in json.dumps(record, ensure_ascii=False, indent=2).split("\n"):
        print(printable(line))


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """One line for each row: the widest columns are cut to fit the window."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    console = Console()
    columns = [[printable(name), *map(readable, values)] for name, values in _columns_of(rows).items()]
    widths = [max(map(cell_len, cells)) for cells in columns]
    while sum(widths) + 2 * (len(widths) - 1) > console.width and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    for number, cells in enumerate(zip(*columns, strict=True)):
        texts = list(map(Text, cells))
        for text, width in zip(texts, widths, strict=True):
            text.truncate(width, overflow="ellipsis", pad=True)
        console.print(Text("  ").join(texts), style=None if number else "bold", no_wrap=True, overflow="ellipsis")


def _columns_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Makes columns of the documents' own fields too. One whose name is taken gets a prefix."""
    columns = _transposed(rows)
    for name, prefix in DOCUMENT_COLUMNS.items():
        if name in columns and all(isinstance(value, dict) for value in columns[name]):
            for field, values in _transposed(columns.pop(name)).items():
                if prefix + field not in columns:
                    columns[prefix + field] = values
                elif field != "id" or values != columns["id"]:
                    columns[f"document.{field}"] = values
    return columns


def _transposed(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)}


def readable(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"id", "score"}:
        text = f"{value['id']} ({readable(value['score'])})"
    elif isinstance(value, dict):
        text = ", ".join(f"{name} {readable(item)}" for name, item in list(value.items())[:50])
    elif isinstance(value, list):
        text = ", ".join(map(readable, value[:50]))
    elif isinstance(value, bool):
        text = "yes" if value else "no"
    elif isinstance(value, float):
        text = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
    else:
        text = "–" if value is None else str(value)
    return printable(text[:_LONGEST_CELL])


def summary_line(summary: Mapping[str, Any]) -> str:
    """The figures that fit in a line. The report has the others."""
    parts = []
    for name, value in summary.items():
        caption = name.replace("_", " ")
        if value is True:
            parts.append(caption)
        elif type(value) is int and (value or name != "empty"):
            parts.append(f"{caption} {value:,}")
        elif isinstance(value, float | str):
            parts.append(f"{caption} {readable(value)}")
        elif isinstance(value, dict) and value and not any(isinstance(item, list | dict) for item in value.values()):
            parts.append(f"{caption}: {readable(value)}")
    return " · ".join(parts)
