"""What the terminal says about a match, whose records have no one text that could stand for them."""

from collections.abc import Mapping
from typing import Any

from nearkin.cli.terminal import readable


def telling_columns(summary: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(name for field in summary["fields"] for name in field["own"] + field["other"]))


def compared_line(summary: Mapping[str, Any]) -> str:
    """Shows how the columns were paired, which is the first thing to check."""
    parts = []
    for field in summary["fields"]:
        sides = dict.fromkeys(" + ".join(field[side]) for side in ("own", "other"))
        parts.append(f"{' = '.join(sides)} ({field['kind']})")
    return f"Compared {', '.join(parts)}."


def with_records(row: Mapping[str, Any], summary: Mapping[str, Any]) -> dict[str, Any]:
    """Gives a row that has the compared columns, with each of its records as one cell."""
    shown = {name: value for name, value in row.items() if not isinstance(value, dict) and name != "b_document"}
    for column, side in (("document", "own"), ("a_document", "own"), ("b_document", "other")):
        if column in row:
            values = [(row[column] or {}).get(name) for field in summary["fields"] for name in field[side]]
            cell = " · ".join(readable(value) for value in values if value not in (None, ""))
            shown[column.replace("document", "record").replace("_", " ")] = cell
    return shown
