"""The texts of some rows, which are read partition by partition, and of which any worker may need any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.spilling import concatenated
from nearkin.engine.stages import Broadcast, Deferred, task
from nearkin.engine.team import Team
from nearkin.engine.text.strings import Strings


class TextPartition(NamedTuple):
    data: Deferred[Array]
    lengths: Array

    @classmethod
    def of(cls, texts: pa.Array) -> "TextPartition":
        data, offsets = Strings.of(texts)
        return cls(Deferred(data[offsets[0] : offsets[-1]]), np.diff(offsets))


def shared_texts(partitions: Sequence[TextPartition]) -> Broadcast[pa.Array]:
    lengths = np.concatenate([np.zeros(0, np.int64), *(partition.lengths for partition in partitions)])
    return Broadcast(_joined, [partition.data for partition in partitions], Deferred(lengths))


@task
def _joined(partitions: list[Deferred[Array]], lengths: Deferred[Array], team: Team) -> pa.Array:
    offsets = offsets_of(lengths.get())
    return Strings(concatenated((data.get() for data in partitions), int(offsets[-1]), np.uint8), offsets).arrow()
