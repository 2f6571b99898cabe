"""A sample of each side's columns, from which everything about the fields is decided."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.kinds import kind_of
from nearkin.analyses.match.fields.reading import BARE_TEXT, column_texts
from nearkin.analyses.match.fields.topics import Topic, topic_of
from nearkin.analyses.match.values.texts import DOUBTFUL_BLANKS, joined_texts, lengths, share, without_placeholders
from nearkin.analyses.sides import Side
from nearkin.engine.json.members import OBJECT
from nearkin.engine.matching.lists import Kind
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import first_bytes, json_texts

SAMPLE_ROWS = 2000
ENOUGH_VALUES = 20
"""Fewer values than these say little about their column."""
_MOST_MEMBERS = 50
"""An object with more keys than these is a mapping, whose keys are no fields."""


class SampledColumn:
    """Has one column of a sample, or several that are read as one."""

    def __init__(self, names: tuple[str, ...], parts: Sequence[pa.Array]) -> None:
        self.names = names
        topics = set(map(topic_of, names))
        self.topic = topics.pop() if len(topics) == 1 else Topic.PERSON if Topic.GIVEN_NAME in topics else None
        self.real_words = tuple(dict.fromkeys(word for part in parts for word in _real_words(part)))
        texts = joined_texts([without_placeholders(part, self.real_words) for part in parts])
        self.is_filled = lengths(texts) > 0
        self.values = texts.filter(self.is_filled)

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.values, self.topic)

    @cached_property
    def distinct(self) -> int:
        return len(self.values.unique())


class Sample:
    """Draws the same rows of a side under any partitioning."""

    def __init__(self, side: Side, from_start: bool = False) -> None:
        """The first rows tell less than scattered ones, but spare a reading of the whole side."""
        self.side, size = side, min(len(side), SAMPLE_ROWS)
        self.rows = np.sort(np.random.default_rng(0).choice(size if from_start else len(side), size, replace=False))
        self._documents = side.take(self.rows).documents
        self._columns: dict[tuple[str, ...], SampledColumn] = {}

    def column(self, *names: str) -> SampledColumn:
        if names not in self._columns:
            self._columns[names] = SampledColumn(names, [column_texts(self._documents, name) for name in names])
        return self._columns[names]

    def headings(self) -> list[str]:
        names = list(filter(None, self._documents.names()))
        if not self._documents.is_json:
            return names
        # In JSON, a name finds its key in any letter case, so each field is listed under its first spelling.
        spellings: dict[str, str] = {}
        for name in names + [BARE_TEXT] * bool(self._documents.kinds(BARE_TEXT, is_text=True).any()):
            spellings.setdefault(name.strip().casefold(), name)
        return list(spellings.values())

    def leaves(self, name: str) -> list[str]:
        """Gives the column itself or, if it holds objects, the paths to their members, such as address.city."""
        members = self._members(name)
        if not 0 < len(members) <= _MOST_MEMBERS:
            return [name]
        return [leaf for member in members for leaf in self.leaves(member)]

    def nameable(self) -> list[str]:
        """Lists all that `compare` may name, even a field that is too rare to be in the sample."""
        headings = self.headings()
        paths = [path for name in headings for path in self._paths(name)]
        return list(dict.fromkeys([*headings, *filter(None, self.side.names()), *paths]))

    def _paths(self, name: str) -> Iterator[str]:
        for member in self._members(name)[:_MOST_MEMBERS]:
            yield member
            yield from self._paths(member)

    def _members(self, name: str) -> list[str]:
        json = json_texts(self._documents.column(name))
        objects = json.filter(first_bytes(json) == OBJECT)
        return [f"{name}.{key}" for key in JsonFields(objects).names] if len(objects) else []


def _real_words(texts: pa.Array) -> list[str]:
    """Finds the doubtful blanks that look like the column's other values, and are too rare to be its placeholder."""
    others = without_placeholders(texts)
    others = others.filter(lengths(others) > 0)
    is_two_letters = np.asarray(pc.utf8_is_alpha(others)) & (lengths(others) == 2)
    if share(is_two_letters) > 0.8:
        return ["NA", "na"]
    for has_case, in_case in (pc.utf8_is_title, str.title), (pc.utf8_is_upper, str.upper), (pc.utf8_is_lower, str):
        if share(np.asarray(pc.and_(has_case(others), pc.utf8_is_alpha(others)))) > 0.5:
            words = map(in_case, DOUBTFUL_BLANKS)
            return [word for word in words if pc.sum(pc.equal(texts, word)).as_py() <= 2 + len(texts) // 200]
    return []
