"""The pairs that a user has decided, as a request has them and as a filled-in sheet does."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import Field

from nearkin.schema.base import Parameters
from nearkin.schema.errors import Code, Problem, shown

MOST_ANSWERS = 100_000
_VERDICTS = {
    **dict.fromkeys(["yes", "y", "true", "1", "1.0"], True),
    **dict.fromkeys(["no", "n", "false", "0", "0.0"], False),
}
_GUARD = re.compile(r"^'(?=[-=+@\t\r])")
"""A CSV file of results has this before a text that a spreadsheet would take for a formula."""


class Answer(Parameters):
    """A pair that the user has decided."""

    a: str | int = Field(description="The id of one of the job's records.")
    b: str | int = Field(description="The id of another, or of one in `against`.")
    match: bool


def answers_in(rows: Iterable[Iterable[Any]], place: Callable[[int], str]) -> list[dict[str, Any]]:
    """Takes each row's `a`, `b` and `match`, and skips those whose `match` is blank. `place` names a row."""
    answers = []
    for row, (a, b, match) in enumerate(rows):
        if match is None or not (word := str(match).strip().lower()):
            continue
        if word not in _VERDICTS:
            raise bad_answers(f"{place(row)}: `match` is {shown(match)}. Write yes or no, or leave it blank.")
        if a in (None, "") or b in (None, ""):
            raise bad_answers(f"{place(row)}: It has an answer, but lacks the id in `a` or `b`.")
        answers.append({"a": _as_id(a), "b": _as_id(b), "match": _VERDICTS[word]})
    return answers


def bad_answers(detail: str) -> Problem:
    return Problem(Code.INVALID_PARAMETER, f"`answers`: {detail}")


def _as_id(value: Any) -> Any:
    """Spreadsheets and data frames make 7.0 of 7."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return _GUARD.sub("", value) if isinstance(value, str) else value
