"""A filter on documents' fields, checked and turned into a tree."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator

from nearkin.schema.base import JsonText
from nearkin.schema.errors import shown

DEEPEST, MOST_CONDITIONS = 16, 1000
RANGES = ("gt", "gte", "lt", "lte")
_NUMBER = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?\s*", re.ASCII)
_DAY_SECONDS = 24 * 3600

Scalar = str | int | float | bool | None


class NamedField(NamedTuple):
    """A field that a request's `option` names, and what some document must hold in it."""

    option: str
    name: str
    holds: Literal["anything", "value", "number", "date"] = "anything"


@dataclass(frozen=True)
class OneOf:
    field: str
    values: tuple[Scalar, ...]


@dataclass(frozen=True)
class Between:
    """One item of the field must lie from `lowest` to `highest`: numbers, or seconds since 1970."""

    field: str
    is_time: bool
    lowest: float
    highest: float
    exact_bounds: tuple[tuple[str, Decimal], ...]
    """For numbers that a float cannot tell from an end of the range, such as ids of 19 digits."""


@dataclass(frozen=True)
class Combined:
    how: str  # "all", "any" or "not"
    parts: tuple["Condition", ...]


Condition = OneOf | Between | Combined


def as_number(value: object) -> float | None:
    """A CSV file has its numbers as text."""
    if type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return float(str(value))
    return None


def as_time(value: object) -> float | None:
    """Seconds since 1970, of an ISO date or time. One with no zone is in UTC."""
    if not isinstance(value, str) or value[4:5] != "-":
        return None
    try:
        moment = datetime.fromisoformat(value.strip())
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parse_filter(filter: object, path: str = "filter", depth: int = 0) -> Condition:
    """Raises a ValueError that points at the wrong part."""
    if not isinstance(filter, dict):
        raise ValueError(f"`{path}` should be an object, not {shown(filter)}")
    if depth and not filter:
        raise ValueError(f"`{path}` is empty, and would pass every document")
    if depth > DEEPEST:
        raise ValueError(f"`{path}` is nested more than {DEEPEST} levels deep")
    parts: list[Condition] = []
    for name, test in filter.items():
        here = f"{path}.{name[:60]}"
        if name == "not":
            parts.append(Combined("not", (parse_filter(test, here, depth + 1),)))
        elif name == "any":
            if not isinstance(test, list):
                raise ValueError(f"`{here}` should be a list of filters")
            parts.append(
                Combined("any", tuple(parse_filter(each, f"{here}[{n}]", depth + 1) for n, each in enumerate(test)))
            )
        elif isinstance(test, dict):
            parts += _operators(name, test, here)
        else:
            parts.append(OneOf(name, _scalars([test], here, 'For one of several values, write {"in": [...]}')))
    return Combined("all", tuple(parts))


def _operators(field: str, tests: dict[str, Any], path: str) -> list[Condition]:
    unknown = next((name for name in tests if name not in ("in", *RANGES)), None)
    if unknown is not None or not tests:
        raise ValueError(f"`{path}.{(unknown or '')[:60]}` should be one of in, {', '.join(RANGES)}")
    conditions: list[Condition] = []
    if "in" in tests:
        if not isinstance(tests["in"], list):
            raise ValueError(f"`{path}.in` should be a list")
        conditions.append(OneOf(field, _scalars(tests["in"], f"{path}.in", "Remove the nested list or object")))

    bounds = {name: _bound(name, tests[name], f"{path}.{name}") for name in RANGES if name in tests}
    kinds = {is_time for is_time, _ in bounds.values()}
    if len(kinds) > 1:
        raise ValueError(f"`{path}` mixes a number and a date")
    if bounds:
        lowest = max((edge for name, (_, edge) in bounds.items() if name[0] == "g"), default=-math.inf)
        highest = min((edge for name, (_, edge) in bounds.items() if name[0] == "l"), default=math.inf)
        is_time = kinds.pop()
        exact = tuple((name, Decimal(str(tests[name]).strip())) for name in bounds if not is_time)
        conditions.append(Between(field, is_time, lowest, highest, exact))
    return conditions


def _bound(name: str, value: object, path: str) -> tuple[bool, float]:
    """Whether it is a time, and its value. A time's is the last one inside, and a date stands for its whole day."""
    number, time = as_number(value), as_time(value)
    edge = time if number is None else number
    if edge is None:
        raise ValueError(f"`{path}` should be a number or an ISO date such as 2024-05-31, not {shown(value)}")
    if number is not None:
        return False, number
    if len(str(value).strip()) == len(str(date.max)) and name in ("gt", "lte"):
        edge = math.nextafter(edge + _DAY_SECONDS, -math.inf)
    inwards = {"gt": math.inf, "lt": -math.inf}.get(name, edge)
    return True, math.nextafter(edge, inwards)


def _scalars(values: list[Any], path: str, advice: str) -> tuple[Scalar, ...]:
    if any(isinstance(value, list | dict) for value in values):
        raise ValueError(f"`{path}` should hold a string, a number, true, false or null. {advice}")
    return tuple(values)


def fields_of(condition: Condition) -> list[NamedField]:
    """At any depth, each with the kind of value that its test can pass."""
    if isinstance(condition, Combined):
        return [field for part in condition.parts for field in fields_of(part)]
    if isinstance(condition, Between):
        return [NamedField("filter", condition.field, "date" if condition.is_time else "number")]
    return [NamedField("filter", condition.field, "value")]


def _size(condition: Condition) -> int:
    return 1 + sum(map(_size, condition.parts)) if isinstance(condition, Combined) else 1


def _checked(filter: dict[str, Any]) -> dict[str, Any]:
    if _size(parse_filter(filter)) > MOST_CONDITIONS:
        raise ValueError(f"It has more than {MOST_CONDITIONS} conditions. `in` takes a list of any length")
    return filter


Filter = Annotated[dict[str, Any], JsonText, AfterValidator(_checked)]
