"""What all request schemas share."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import msgspec
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from nearkin.schema.errors import Code, Problem, invalid_parameters, shown

_JSON_LIST = re.compile(r'\[\s*("|\]$)')


class Parameters(BaseModel):
    """Refuses unknown names and wrong types: a parameter is never accepted and then ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, typed: bool = True) -> Self:
        """`typed` is false for a query string or a form, where a number arrives as text."""
        try:
            return cls.model_validate(values, strict=typed)
        except ValidationError as error:
            raise invalid_parameters(error) from None


def single_values(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise Problem(Code.INVALID_PARAMETER, f"The parameter {shown(name)} is given twice. Give it once.")
    return values


def _split_commas(value: object) -> object:
    if not isinstance(value, str):
        return value
    if _JSON_LIST.match(value):  # for names that have a comma in them, or padding
        return _decode_json(value)
    return [part.strip() for part in value.split(",")] if value else []


def _decode_json(value: object) -> object:
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"Should be JSON ({error})") from None


CommaSeparated = BeforeValidator(_split_commas)
JsonText = BeforeValidator(_decode_json)
"""An object may come as JSON text, which is all that a query string or a form can carry."""

FieldName = Annotated[str, Field(min_length=1, max_length=1000)]
FieldNames = Annotated[list[FieldName], Field(min_length=1, max_length=1000), CommaSeparated]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=128)]
"""Of a collection or a model: letters, digits, `_`, `.` and `-`."""
