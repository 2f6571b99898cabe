"""Reads the field to predict, as numbers or as classes, and says which rows are amiss."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded, Side
from nearkin.documents.field_columns import distinct_texts
from nearkin.documents.fields import MISSING, key_for
from nearkin.documents.text_column import listed
from nearkin.engine.arrays import Array
from nearkin.engine.learning.fitting import Targets
from nearkin.engine.stages import task
from nearkin.engine.team import Team
from nearkin.formats.json_text import decoded
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import as_number
from nearkin.schema.models import Task, TrainJob

MOST_CLASSES = 5000
LARGEST_NUMBER = 1e24
FEW_VALUES, NAMED_ROWS = 20, 5

_NO_VALUE = frozenset({"n/a", "#n/a", "na", "n.a.", "<na>", "nan", "null", "none", "nil", "-", "--", "–", "—", "?"})
_DECIMAL_COMMA = re.compile(r"\s*[-+]?(\d+,\d{1,2}|\d+,\d{4,}|0,\d+)\s*", re.ASCII)
_CODE = re.compile(r"\s*0\d")

Label = str | int | float | bool


@dataclass(frozen=True)
class Target:
    task: Task
    targets: Targets
    labelled: Array  # bool (rows)
    labels: list[Label]
    """Each class as it was first sent, by falling size."""


def read_target(context: Context, job: TrainJob) -> Target:
    column = _Column(context, job.target)
    numbers = [_number(value) for value in column.distinct]
    is_number = np.array([number is not None for number in numbers], np.bool_)
    is_marker = np.array([str(value).strip().lower() in _NO_VALUE for value in column.distinct], np.bool_)
    is_word = ~is_number & ~is_marker
    task = job.implied_task()
    if task == "regression" or column.sizes[is_number].sum() > column.sizes[is_word].sum():
        if is_marker.any():
            context.warnings.append(f"`target`: Taken as missing, and left out of training: {column.name(is_marker)}.")
            column.leave_out(is_marker)
        task = task or _infer_task(context, column, numbers, is_word)
    if not (column.codes >= 0).any():
        raise Problem(Code.INVALID_PARAMETER, f"`target`: {shown(job.target)} is blank in every document.")
    return _as_numbers(context, column, numbers, is_word) if task == "regression" else _as_classes(context, column)


def name_rows(context: Context, rows: Array, values: list[Any]) -> str:
    """`values` are those of the first NAMED_ROWS rows."""
    ids = map(msgspec.json.decode, context.own.keys.get().ids.storage.take(rows[:NAMED_ROWS]).to_pylist())
    named = ", ".join(f"{shown(value)} (id {shown(id)})" for value, id in zip(values, ids, strict=True))
    return named + (f" and {len(rows) - NAMED_ROWS:,} more" if len(rows) > NAMED_ROWS else "")


class _Column:
    """The field's distinct values, and each row's place among them: -1 where it is blank."""

    def __init__(self, context: Context, field: str) -> None:
        self._context, (self.distinct, self.codes) = context, _distinct_values(context.own, field)
        if key_for(field, [text.name for text in context.own.text_fields]):
            detail = f"{shown(field)} is also the text, so a model would only copy it. Choose other `text_fields`."
            raise Problem(Code.INVALID_PARAMETER, f"`target`: {detail}")
        self.sizes = np.bincount(self.codes, minlength=len(self.distinct))
        if self.sizes[-1] == len(self.codes):
            names = listed(list(dict.fromkeys(chain.from_iterable(context.own.map(_names)))))
            raise Problem(Code.INVALID_PARAMETER, f"`target`: No document has {shown(field)}. The fields are {names}.")
        if self.has(nested := np.array([type(value) in (list, dict) for value in self.distinct])):
            detail = f"It should be one number or one label, and not {self.name(nested)}."
            raise Problem(Code.INVALID_DOCUMENT, f"`target`: {detail}")
        blank = np.array([value in (MISSING, None) or not str(value).strip() for value in self.distinct], np.bool_)
        self.leave_out(blank)

    def leave_out(self, values: Array) -> None:
        self.codes[values[self.codes] & (self.codes >= 0)] = -1
        self.sizes[values] = 0

    def has(self, values: Array) -> bool:
        return bool(self.sizes[values].any())

    def name(self, values: Array) -> str:
        rows = np.flatnonzero(values[self.codes] & (self.codes >= 0))
        return name_rows(self._context, rows, [self.distinct[code] for code in self.codes[rows[:NAMED_ROWS]]])


def _distinct_values(side: Side, field: str) -> tuple[list[Any], Array]:
    """The partitions' columns may differ in type, so their values meet as JSON text. The last value is MISSING."""
    texts, codes = zip(*side.map(partial(_distinct_texts, field)), strict=True)
    merged = pa.concat_arrays(texts).dictionary_encode()
    numberings = np.split(merged.indices.to_numpy(), np.cumsum(list(map(len, texts)))[:-1])
    places = [
        np.append(numbering, len(merged.dictionary))[own] for numbering, own in zip(numberings, codes, strict=True)
    ]
    return [*decoded(merged.dictionary), MISSING], np.concatenate(places)


@task
def _distinct_texts(field: str, loaded: Loaded, team: Team) -> tuple[pa.Array, Array]:
    return distinct_texts(loaded.documents.column(field))


@task
def _names(loaded: Loaded, team: Team) -> list[str]:
    return loaded.documents.names()


def _has_decimal_comma(value: object) -> bool:
    """1,234 is not taken for one: it may as well be a thousand and more."""
    return isinstance(value, str) and bool(_DECIMAL_COMMA.fullmatch(value))


def _number(value: Any) -> float | None:
    return as_number(value.replace(",", ".") if _has_decimal_comma(value) else value)


def _infer_task(context: Context, column: _Column, numbers: list[float | None], is_word: Array) -> Task:
    """Of a target that is mostly numbers."""
    distinct = {number for number in numbers if number is not None}
    if any(_is_code(value) for value in column.distinct) or (len(distinct) == 2 and not column.has(is_word)):
        return "classification"
    if len(distinct) <= FEW_VALUES < column.sizes.sum() and all(number.is_integer() for number in distinct):
        context.warnings.append(
            f"`task`: The target's {len(distinct)} whole numbers are taken as amounts. "
            "If they name classes, add `task: classification`."
        )
    return "regression"


def _is_code(value: object) -> bool:
    """Such as "007"."""
    return isinstance(value, str) and bool(_CODE.match(value))


def _as_numbers(context: Context, column: _Column, numbers: list[float | None], is_word: Array) -> Target:
    if column.has(is_word):
        advice = "Correct or blank them or, if the values are labels, use `task: classification`."
        raise Problem(Code.INVALID_DOCUMENT, f"`target`: These are no numbers: {column.name(is_word)}. {advice}")
    values = np.array([number or 0.0 for number in numbers])
    if column.has(huge := np.abs(values) > LARGEST_NUMBER):
        detail = f"These pass the limit of {LARGEST_NUMBER}: {column.name(huge)}. Scale the target down."
        raise Problem(Code.INVALID_DOCUMENT, f"`target`: {detail}")
    if column.has(commas := np.array(list(map(_has_decimal_comma, column.distinct)))):
        context.warnings.append(f"`target`: A comma is read as a decimal point in {column.name(commas)}.")
    if not np.ptp(values[column.sizes > 0]):
        context.warnings.append("`target`: It is the same in every document, so there is nothing to learn.")
    return Target("regression", Targets(values[column.codes], 0), column.codes >= 0, [])


def _class_key(value: Label) -> object:
    """1, 1.0 and "1" are one class, as are true and "true", and "a" and "a "."""
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    number = None if _is_code(value) else as_number(value)
    return number if number is not None and abs(number) < 2**53 else text


def _as_classes(context: Context, column: _Column) -> Target:
    members: dict[object, list[int]] = defaultdict(list)
    for code in np.flatnonzero(column.sizes).tolist():
        members[_class_key(column.distinct[code])].append(code)
    labelled = column.codes >= 0
    if len(members) == 1:
        rows = column.name(column.sizes > 0)
        raise Problem(Code.INVALID_DOCUMENT, f"`target`: There is only one class: {rows}. Add examples of another.")
    if len(members) > MOST_CLASSES:
        detail = f"{len(members):,} classes pass the limit of {MOST_CLASSES:,}. Check the field, or merge rare classes."
        raise Problem(Code.INVALID_PARAMETER, f"`target`: {detail}")

    classes = sorted(members.values(), key=lambda codes: -column.sizes[codes].sum())
    class_of = np.zeros(len(column.distinct), np.int64)
    for number, codes in enumerate(classes):
        class_of[codes] = number
    labels = [column.distinct[codes[0]] for codes in classes]
    firsts: dict[str, Label] = {}
    if alike := [label for label in labels if firsts.setdefault(str(label).casefold(), label) != label]:
        pair = f"{shown(firsts[str(alike[0]).casefold()])} and {shown(alike[0])}"
        context.warnings.append(f"`target`: Some classes differ only in letter case, such as {pair}. They stay apart.")
    return Target("classification", Targets(class_of[column.codes], len(labels)), labelled, labels)
