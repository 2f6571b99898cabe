"""Reads fields out of a few documents that are Python objects: an object, a string (its text) or null."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import msgspec

from nearkin.formats.columns import ERROR_VALUES
from nearkin.formats.json_checks import Document as Document
from nearkin.formats.json_checks import decode_document as decode_document
from nearkin.schema.documents import TextField

decode_verbatim = msgspec.json.Decoder(dict[str, msgspec.Raw] | str | None).decode
"""For a document that is written out again. Its values stay JSON text, since a float would round a long decimal."""

MISSING: Any = msgspec.UNSET


def key_for(name: str, keys: Iterable[str]) -> str | None:
    """The key that is `name`, or else the first that differs from it only in letter case or padding."""
    alike = keys_like(name, keys)
    return name if name in alike else next(iter(alike), None)


def keys_like(name: str, keys: Iterable[str]) -> list[str]:
    wanted = name.strip().casefold()
    return [key for key in keys if key.strip().casefold() == wanted]


def near_spelling(name: str, keys: Iterable[str], closeness: float = 0.7) -> str | None:
    """The key that `name` is most likely a slip for: one that is spelt much like it, or a member of that name."""
    by_spelling, wanted = {key.casefold(): key for key in keys if len(key) <= 200}, name.casefold()
    near = get_close_matches(wanted, by_spelling, 1, closeness)
    near += [key for key in by_spelling if key.endswith(f".{wanted}") or sorted(key) == sorted(wanted)]
    return by_spelling[near[0]] if near else None


def opened(value: Any) -> Any:
    """The members of an object that is still JSON text. Any other value is given as it is."""
    return decode_verbatim(value) if type(value) is msgspec.Raw and memoryview(value)[0] == ord("{") else value


def field_values(documents: Sequence[Document], name: str, *, is_text: bool = False) -> list[Any]:
    """Each document's value, or MISSING. A document that is no object is the value of the field that `is_text`."""
    values = [
        document.get(name, MISSING) if type(document) is dict else document if is_text else MISSING
        for document in documents
    ]
    if MISSING in values:
        outer, dot, inner = name.partition(".")
        if dot:  # "author.name" reaches into an object
            nested = field_values(list(map(opened, field_values(documents, outer))), inner)
            values = [deeper if value is MISSING else value for value, deeper in zip(values, nested, strict=True)]
        keys_by_shape: dict[tuple[str, ...], str | None] = {}
        for place, document in enumerate(documents):
            if values[place] is MISSING and isinstance(document, dict):
                shape = tuple(document)
                if shape not in keys_by_shape:
                    keys_by_shape[shape] = key_for(name, shape)
                if (key := keys_by_shape[shape]) is not None:
                    values[place] = document[key]
    return values


def as_text(value: Any) -> str:
    """A list of tags, or a number in a text column, is text too."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return "\n".join(map(as_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None or value is MISSING else msgspec.json.encode(value).decode()


def as_object(document: Document, text_field: str) -> dict[str, Any]:
    return document if isinstance(document, dict) else {text_field: document}


def texts_of(documents: list[Document], fields: list[TextField]) -> list[str]:
    texts = [""] * (len(documents) * len(fields))
    for place, field in enumerate(fields):
        values = field_values(documents, field.name, is_text=not place)
        texts[place :: len(fields)] = [value if type(value) is str else as_text(value) for value in values]
    return ["" if text in ERROR_VALUES else text for text in texts]


def chosen_fields(document: Document, fields: list[str]) -> Document:
    """A field that the document lacks is null."""
    if "*" in fields:
        return document
    return {name: None if (value := field_values([document], name)[0]) is MISSING else value for name in fields}
