"""What the terminal says about a match, whose records have no one text that could stand for them."""

from collections.abc import Mapping
from typing import Any

from nearkin.cli.terminal import readable
from nearkin.schema.matching import shown_fields


def telling_columns(summary: Mapping[str, Any]) -> list[str]:
    return _headings(shown_fields(summary), "own", "other")


def id_columns(summary: Mapping[str, Any]) -> list[str]:
    return _headings([summary["likely_ids"]], "own", "other") if "likely_ids" in summary else []


def _headings(fields: list[dict[str, Any]], *sides: str) -> list[str]:
    return list(dict.fromkeys(name for field in fields for side in sides for name in field[side]))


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
            values = [(row[column] or {}).get(name) for name in _headings(shown_fields(summary), side)]
            cell = " · ".join(readable(value) for value in values if value not in (None, ""))
            shown[column.replace("document", "record").replace("_", " ")] = cell
    return shown
