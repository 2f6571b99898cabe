"""The former names of what `identical.py` has."""

from collections.abc import Callable

import pyarrow as pa

from nearkin.engine import identical
from nearkin.engine.arrays import Array
from nearkin.engine.dense import AnyVectors
from nearkin.engine.identical import first_equals
from nearkin.engine.identical import first_identical_in as first_identical
from nearkin.engine.partitions import PartitionedVectors
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team

__all__ = ["first_copies", "first_equals", "first_identical"]


def first_copies(vectors: AnyVectors, texts_at: Callable[[Array], list[pa.Array]], team: Team) -> Array:
    return identical.first_copies(PartitionedVectors.cut(vectors, [0, len(vectors.squares)]), texts_at, Stages(team))
