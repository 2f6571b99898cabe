"""A job's documents as an analysis reads them: partition by partition, in stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.documents.partitions import DocumentPartition, ResultPartition
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.stages import Broadcast, Computed, Deferred, Result, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.merging import CountedPartition, count_partition
from nearkin.engine.text.strings import Strings
from nearkin.schema.documents import TextField
from nearkin.schema.vectorizer import Vectorizer


class Keys(NamedTuple):
    """What a result says of the documents that its rows stand for."""

    ids: pa.Array
    sequences: Array

    def ids_at(self, rows: Array, missing: Array | None = None) -> pa.Array:
        """Gives a column that may name a document many times, and holds its id once."""
        return pa.DictionaryArray.from_arrays(pa.array(rows, pa.int32(), mask=missing), self.ids)

    def row_table(self, **columns: Any) -> pa.Table:
        return pa.table({"id": self.ids, **columns, "document": self.sequences})

    def result(self, **columns: Any) -> ResultPartition:
        return ResultPartition(self.row_table(**columns))


@dataclass(frozen=True)
class Loaded:
    """Some of a side's documents, in memory."""

    documents: Documents
    text_fields: list[TextField]

    def keys(self) -> Keys:
        return Keys(self.documents.ids(), self.documents.sequences())

    def read_texts(self) -> Corpus:
        weights = tuple(field.weight for field in self.text_fields)
        return Corpus(Strings.of(self.documents.texts(self.text_fields)), weights)

    def text_columns(self) -> list[pa.Array]:
        """Gives a column for each text field."""
        texts, fields = self.documents.texts(self.text_fields), len(self.text_fields)
        return [texts.take(np.arange(field, len(texts), fields)) for field in range(fields)]


class Side:
    """The job's own documents, or those that they are matched against.

    Each method that reads documents starts a stage, and so is for the driver alone.
    """

    def __init__(self, partitions: Sequence[DocumentPartition], text_fields: list[TextField], stages: Stages) -> None:
        filled = [partition for partition in partitions if partition.rows]
        self.text_fields, self._stages = text_fields, stages.during(0, 0)
        self._documents = [partition.documents for partition in filled]
        self.starts = offsets_of(np.array([partition.rows for partition in filled], np.int64))
        """Each partition's first row, and then the number of rows."""
        self._keys: list[Deferred[Keys]] = []

    def __len__(self) -> int:
        return int(self.starts[-1])

    def where(self, filter: dict[str, Any]) -> "Side":
        passing = zip(self._documents, self.map(partial(_passing, filter)), strict=True)
        partitions = [DocumentPartition(Computed(_taken, documents, rows), len(rows)) for documents, rows in passing]
        return Side(partitions, self.text_fields, self._stages)

    def map(self, task: Callable[[Loaded, Team], Result], stages: Stages | None = None) -> list[Result]:
        """Calls the task on each partition."""
        return (stages or self._stages).map(partial(_on_loaded, task, self.text_fields), self._documents)

    def map_rows(
        self, task: Callable[[Loaded, Team], Result], rows: Array, stages: Stages | None = None
    ) -> list[Result]:
        """Calls the task on those of these ascending rows that each partition has, if it has any."""
        shares = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        taken = [
            Computed(_taken, documents, own - start)
            for documents, start, own in zip(self._documents, self.starts, shares, strict=False)
            if len(own)
        ]
        return (stages or self._stages).map(partial(_on_loaded, task, self.text_fields), taken)

    def take(self, rows: Array) -> Loaded:
        """Brings some documents to the driver. Scattered rows cost a reading of all, so ask seldom."""
        wanted, order = np.unique(rows, return_inverse=True)
        documents = Documents.concat(self.map_rows(_table, wanted))
        return Loaded(documents if np.array_equal(wanted, rows) else documents.take(order), self.text_fields)

    def count(self, options: Vectorizer, stages: Stages) -> list[CountedPartition]:
        counted, self._keys = map(list, zip(*self.map(partial(_counted, options), stages), strict=True))
        return counted

    def column(self, name: str) -> list[pa.Array]:
        """Gives a field in each partition. Their types may differ."""
        return self.map(partial(_column, name))

    def names(self) -> list[str]:
        """Lists the fields that any document has."""
        return list(dict.fromkeys(name for names in self.map(_names) for name in names))

    @property
    def partition_keys(self) -> list[Deferred[Keys]]:
        """Counting finds them on the way."""
        self._keys = self._keys or self.map(_keys)
        return self._keys

    @cached_property
    def keys(self) -> Broadcast[Keys]:
        return Broadcast(_joined_keys, self.partition_keys)


@task
def _on_loaded(
    task: Callable[[Loaded, Team], Result], text_fields: list[TextField], documents: Deferred[Documents], team: Team
) -> Result:
    return task(Loaded(documents.get(team), text_fields), team)


@task
def _taken(documents: Deferred[Documents], rows: Array, team: Team) -> Documents:
    return documents.get(team).take(rows)


@task
def _passing(filter: dict[str, Any], loaded: Loaded, team: Team) -> Array:
    return np.flatnonzero(loaded.documents.passing(filter))


@task
def _table(loaded: Loaded, team: Team) -> pa.Table:
    return loaded.documents.table


@task
def _column(name: str, loaded: Loaded, team: Team) -> pa.Array:
    return loaded.documents.column(name)


@task
def _names(loaded: Loaded, team: Team) -> list[str]:
    return loaded.documents.names()


@task
def _counted(options: Vectorizer, loaded: Loaded, team: Team) -> tuple[CountedPartition, Deferred[Keys]]:
    return count_partition(options, loaded.read_texts(), team), _keys(loaded, team)


@task
def _keys(loaded: Loaded, team: Team) -> Deferred[Keys]:
    return Deferred(loaded.keys())


@task
def _joined_keys(partitions: list[Deferred[Keys]], team: Team) -> Keys:
    ids, sequences = zip(*(partition.get() for partition in partitions), strict=True)
    return Keys(pa.concat_arrays(ids) if len(ids) > 1 else ids[0], np.concatenate(sequences))
