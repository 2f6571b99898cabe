"""Catches a field's name that was mistyped: some document must have each field that a request names."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nearkin.documents.columns import Column, holding
from nearkin.documents.field_columns import field_column, field_kinds
from nearkin.documents.fields import near_spelling
from nearkin.documents.table import Documents
from nearkin.documents.text_column import listed
from nearkin.formats.json_text import decoded, json_texts
from nearkin.formats.records import Chunk
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import NamedField

_MOST_KNOWN, _FIRST_DOCUMENTS = 5000, 100
_WANTED = {"date": "an ISO date, such as 2024-05-31,", "number": "a number", "value": "a single value"}


class NamedFields:
    """Looks through documents, a chunk at a time, until each named field has turned up."""

    def __init__(self, named: Iterable[NamedField]) -> None:
        self.unmet = list(dict.fromkeys(named))
        self._present: set[NamedField] = set()
        self._misfits: dict[NamedField, Any] = {}
        self._known: dict[str, None] = {}
        self._nested: dict[str, None] = {}

    def look_in(self, documents: Documents, text_field: str = "", start: int = 0) -> None:
        """A document that is a string has the `text_field`. `start` is the first one's position in its upload."""
        for chunk in filter(len, documents.chunks) if self.unmet else ():
            self.unmet = [named for named in self.unmet if not self._is_met(named, chunk, text_field)]
        if self.unmet and len(self._known) < _MOST_KNOWN:
            first = Documents(documents.table[: _FIRST_DOCUMENTS - start]).decoded() if start < _FIRST_DOCUMENTS else ()
            self._known |= dict.fromkeys(documents.names()[:_MOST_KNOWN])
            self._nested |= dict.fromkeys(path for some in first for path in paths_in(some))

    def add(self, later: "NamedFields") -> None:
        """Takes in what another has found in the documents that follow."""
        self.unmet = [named for named in self.unmet if named in later.unmet]
        self._present |= later._present
        self._misfits = later._misfits | self._misfits
        self._nested |= later._nested
        if len(self._known) < _MOST_KNOWN:
            self._known |= later._known

    def require_all(self) -> None:
        """A field that is blank wherever it occurs is known, and may yet get any kind of value."""
        if unknown := [named for named in self.unmet if named not in self._present]:
            option = unknown[0].option
            names = dict.fromkeys(named.name for named in unknown if named.option == option)
            raise unknown_fields(option, list(names), list(self._known | self._nested))
        for named in self.unmet:
            if named in self._misfits:
                detail = f"No document has {_WANTED[named.holds]} in {shown(named.name)}."
                example = f"It holds values such as {shown(self._misfits[named])}."
                raise Problem(Code.INVALID_PARAMETER, f"`{named.option}`: {detail} {example}")

    def _is_met(self, named: NamedField, chunk: Chunk, text_field: str) -> bool:
        is_text = named.option != "filter" and named.name == text_field
        if not field_kinds(chunk, named.name, is_text).any():
            return False
        if named.holds == "anything":
            return True
        column = Column(values := field_column(chunk, named.name, is_text))
        if holding(column, named.holds).any():
            return True
        self._present.add(named)
        if column.filled.any():
            self._misfits.setdefault(named, decoded(json_texts(values[int(column.filled.argmax()) :][:1]))[0])
        return False


def require_named(named: Iterable[NamedField], parts: Iterable[Documents]) -> None:
    """Reads only as many parts as it takes. Where there are no documents, no name is wrong."""
    fields, has_documents = NamedFields(named), False
    for documents in parts if fields.unmet else ():
        has_documents = has_documents or bool(documents)
        fields.look_in(documents)
        if not fields.unmet:
            break
    if has_documents:
        fields.require_all()


def has_field(documents: Documents, name: str) -> bool:
    return any(field_kinds(chunk, name).any() for chunk in documents.chunks)


def unknown_fields(option: str, names: list[str], known: list[str]) -> Problem:
    near = list(dict.fromkeys(filter(None, (near_spelling(name, known) for name in names[:10]))))
    guess = f" Did you mean {listed(near)}?" if near else ""
    detail = f"No document has {listed(names)}.{guess} Their fields are {listed(known)}."
    return Problem(Code.INVALID_PARAMETER, f"`{option}`: {detail}")


def paths_in(values: Sequence[Any], prefix: str = "") -> Iterator[str]:
    """The names of nested members too, such as author.name."""
    for value in values:
        for name, member in list(value.items())[:200] if isinstance(value, dict) else ():
            yield prefix + name
            yield from paths_in([member], f"{prefix}{name}.")
