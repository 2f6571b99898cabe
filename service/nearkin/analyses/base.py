"""What every analysis gets, and what it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.analyses.model import Model
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.strings import Strings
from nearkin.schema.documents import TextField
from nearkin.schema.jobs import JobParameters


@dataclass(frozen=True)
class Inputs:
    documents: Documents
    against: Documents | None = None
    against_fields: list[str] | None = None
    model: Model | None = None


@dataclass(frozen=True)
class Outcome:
    rows: pa.Table
    """One row for each document."""
    tables: dict[str, pa.Table] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    job: JobParameters | None = None
    """The parameters, if the analysis chose some of them from the data."""
    model: Model | None = None


@dataclass(frozen=True)
class Side:
    """The job's own documents, or those that they are matched against."""

    documents: Documents
    text_fields: list[TextField]

    @cached_property
    def ids(self) -> pa.Array:
        return self.documents.ids()

    @cached_property
    def sequences(self) -> Array:
        return self.documents.sequences()

    def read_texts(self) -> Corpus:
        """Reads them anew at each call. They may be as large as the documents, so only the caller holds them."""
        weights = tuple(field.weight for field in self.text_fields)
        return Corpus(Strings.of(self.documents.texts(self.text_fields)), weights)

    def slices(self, size: int) -> list["Side"]:
        """Cuts the documents, in order, into slices of about this many bytes."""
        table = self.documents.table
        if table.nbytes <= size:
            return [self]
        rows = max(1, len(table) * size // table.nbytes)
        return [Side(Documents(table.slice(start, rows)), self.text_fields) for start in range(0, len(table), rows)]

    def texts_at(self, rows: Array) -> list[pa.Array]:
        """Gives a column for each text field."""
        texts, fields = self.documents.take(rows).texts(self.text_fields), len(self.text_fields)
        return [texts.take(np.arange(field, len(texts), fields)) for field in range(fields)]

    def ids_at(self, rows: Array, missing: Array | None = None) -> pa.Array:
        """Gives a column that may name a document many times, and holds its id once."""
        return pa.DictionaryArray.from_arrays(pa.array(rows, pa.int32(), mask=missing), self.ids)


@dataclass(frozen=True)
class Context:
    """One job's documents and threads, and the warnings that its analysis has for the user."""

    own: Side
    reference: Side | None
    """The documents of `against`."""
    model: Model | None
    team: Team
    warnings: list[str]

    @classmethod
    def of(cls, inputs: Inputs, job: JobParameters, team: Team) -> "Context":
        own = Side(inputs.documents, TextField.parse_all(job.text_fields))
        reference = Side(inputs.against, TextField.parse_all(inputs.against_fields)) if inputs.against else None
        return cls(own, reference, inputs.model, team, job.warnings())

    @property
    def searched(self) -> Side:
        """The side in which the job's own documents find their matches."""
        return self.reference or self.own

    @property
    def sides(self) -> list[Side]:
        """The sides in the order in which a join has their rows."""
        return [self.reference, self.own] if self.reference else [self.own]

    def row_table(self, **columns: Any) -> pa.Table:
        return pa.table({"id": self.own.ids, **columns, "document": self.own.sequences})


def lists(offsets: Array, items: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, items)
