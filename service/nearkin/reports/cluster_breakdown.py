"""Counts each cluster's documents by the values of a metadata field."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.documents.fields import MISSING, as_text, field_values
from nearkin.documents.table import Documents
from nearkin.documents.text_column import field_names, listed
from nearkin.engine.arrays import Array
from nearkin.reports.excerpts import shortened
from nearkin.schema.errors import Code, Problem, shown

MOST_VALUES, MOST_CATEGORIES, MOST_FIELDS = 20, 200, 60
NO_VALUE, OTHER_VALUES = "(none)", "(others)"


@dataclass(frozen=True)
class Breakdown:
    field: str
    values: list[str]
    counts: Array  # (clusters, values)
    other_fields: list[str]


def break_down(documents: Documents, labels: Array, k: int, asked: str | None, skipped: list[str]) -> Breakdown | None:
    """By the `asked` field, or else by the field of categories that differs most between the clusters."""
    names = field_names(next(documents.decoded()))
    offered = [name for name in names if name.casefold() not in map(str.casefold, skipped)][:MOST_FIELDS]
    columns: dict[str, list[list[str]]] = defaultdict(list)
    for chunk in documents.decoded():
        for name in [asked] if asked else offered:
            columns[name] += map(_categories, field_values(chunk, name))
    if asked:
        if all(values == [NO_VALUE] for values in columns[asked]):
            detail = f"`breakdown`: The documents have no values in {shown(asked)}. The fields are {listed(names)}."
            raise Problem(Code.INVALID_PARAMETER, detail)
        return Breakdown(asked, *_counted(columns[asked], labels, k), [])

    tables = {name: _counted(column, labels, k) for name, column in columns.items() if _is_categorical(column)}
    ranked = sorted(tables, key=lambda name: -_association(tables[name][1]))
    return Breakdown(ranked[0], *tables[ranked[0]], ranked[1:]) if ranked else None


def _categories(value: Any) -> list[str]:
    """A list of tags counts once under each."""
    items = [] if value is MISSING else value[:MOST_VALUES] if isinstance(value, list) else [value]
    return list(dict.fromkeys(filter(None, (shortened(as_text(item)[:200], 60) for item in items)))) or [NO_VALUE]


def _is_categorical(column: list[list[str]]) -> bool:
    filled = [value for values in column for value in values if value != NO_VALUE]
    return len(filled) >= len(column) / 5 and 2 <= len(set(filled)) <= min(MOST_CATEGORIES, len(filled) / 2)


def _counted(column: list[list[str]], labels: Array, k: int) -> tuple[list[str], Array]:
    totals = Counter(value for values in column for value in values)
    values = [value for value, _ in totals.most_common(MOST_VALUES - (len(totals) > MOST_VALUES))]
    values.sort(key=_natural_order)
    places, counts = {value: place for place, value in enumerate(values)}, np.zeros((k, len(values) + 1), np.int64)
    for label, own in zip(labels.tolist(), column, strict=True):
        for value in own:
            counts[label, places.get(value, -1)] += 1
    return ([*values, OTHER_VALUES], counts) if len(totals) > len(values) else (values, counts[:, :-1])


def _natural_order(value: str) -> tuple[bool, float, str]:
    is_number = value.removeprefix("-").replace(".", "", 1).isdecimal()
    return value == NO_VALUE, float(value) if is_number else np.inf, value.casefold()


def _association(counts: Array) -> float:
    """Chi-squared beyond what chance gives, so that a field with many values has no head start."""
    counts = counts[counts.any(axis=1)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float((((counts - expected) ** 2 / expected).sum() - freedom) / np.sqrt(freedom + 1))
