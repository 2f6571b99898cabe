"""Python's values as JSON, as a query string and as parts of a path."""

from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike, fspath
from typing import Any
from urllib.parse import quote

import msgspec

from nearkin.interface.errors import NearkinError

Json = dict[str, Any]
Id = str | int
Fields = str | Sequence[str]
Settings = Mapping[str, Any]


def _plain(value: Any) -> Any:
    """Values that come out of numpy and pandas."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} has no form in JSON")


_ENCODER = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")


def as_json(value: object, code: str = "invalid_parameter") -> bytes:
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise NearkinError(code, f"A value cannot be sent: {error}.") from None


def given(values: Mapping[str, Any]) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def as_query(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: _as_text(value) for name, value in given(values).items()}


def _as_text(value: Any) -> str:
    return str(fspath(value)) if isinstance(value, str | PathLike) else as_json(value).decode()


def segment(name: Id) -> str:
    """With its dots escaped, so that nothing on the way takes the id ".." for the parent."""
    if name == "":
        raise NearkinError("invalid_parameter", "A name or an id cannot be empty.")
    return quote(str(name), safe="", errors="replace").replace(".", "%2E")
