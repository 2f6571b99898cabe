"""How a job's documents, and its larger results, are cut into partitions."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.stages import Deferred
from nearkin.settings import limits

ENOUGH_PARTITIONS = 32
"""To keep sixteen workers busy. Beyond this number, partitions first grow to four times their size."""
PARTITION_ROWS = 1 << 16
"""A partition of a result's pairs or groups has so many rows."""


class DocumentPartition(NamedTuple):
    documents: Deferred[Documents]
    rows: int


class ResultPartition(Deferred[pa.Table]):
    """Some rows of a result's table. The worker that made them stores them as clients will read them."""


ResultRows: TypeAlias = pa.Table | Sequence[ResultPartition]


def partition_count(size: int) -> int:
    """Gives a power of two for documents of so many bytes, since that comes out even on most numbers of threads."""
    wanted = size / limits().partition_bytes
    return int(2 ** round(math.log2(max(1, min(wanted, ENOUGH_PARTITIONS), wanted / 4))))


def even_cuts(sizes: Array) -> list[tuple[int, int]]:
    """Cuts items of these sizes in bytes into ranges, one for each partition."""
    edges = offsets_of(sizes)
    cuts = np.searchsorted(edges, np.linspace(0, edges[-1], partition_count(int(edges[-1])) + 1)[1:-1])
    return list(pairwise(sorted({0, *cuts.tolist(), len(sizes)})))


def in_partitions(documents: Documents) -> list[DocumentPartition]:
    """Cuts documents that are in memory."""
    if partition_count(documents.table.nbytes) == 1:
        return [DocumentPartition(Deferred(documents), len(documents))]
    cuts = even_cuts(documents.sizes())
    return [DocumentPartition(Deferred(Documents(documents.table[start:stop])), stop - start) for start, stop in cuts]


def result_slices(rows: int) -> list[slice]:
    """An empty table has one partition too, for its columns."""
    return [slice(start, start + PARTITION_ROWS) for start in range(0, rows or 1, PARTITION_ROWS)]


def whole_table(table: ResultRows) -> pa.Table:
    return table if isinstance(table, pa.Table) else pa.concat_tables(partition.get() for partition in table)
