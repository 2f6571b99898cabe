"""What every analysis gets, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from nearkin.analyses.model import Model
from nearkin.analyses.sides import Side
from nearkin.documents.partitions import DocumentPartition, ResultRows
from nearkin.engine.arrays import Array
from nearkin.engine.stages import Deferred, Stages
from nearkin.schema.jobs import JobParameters


@dataclass(frozen=True)
class Inputs:
    documents: Sequence[DocumentPartition]
    against: Sequence[DocumentPartition] = ()
    against_fields: list[str] | None = None
    model: Deferred[Model] | None = None


@dataclass(frozen=True)
class Outcome:
    rows: ResultRows
    """One row for each document."""
    tables: dict[str, ResultRows] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    job: JobParameters | None = None
    """The parameters, if the analysis chose some of them from the data."""
    model: Model | None = None


@dataclass(frozen=True)
class Context:
    """One job's documents and stages, and the warnings that its analysis has for the user."""

    own: Side
    reference: Side | None
    """The documents of `against`."""
    model: Deferred[Model] | None
    stages: Stages
    warnings: list[str]

    @property
    def searched(self) -> Side:
        """The side in which the job's own documents find their matches."""
        return self.reference or self.own

    @property
    def sides(self) -> list[Side]:
        """The sides in the order in which a join has their rows."""
        return [self.reference, self.own] if self.reference else [self.own]


def lists(offsets: Array, items: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, items)
