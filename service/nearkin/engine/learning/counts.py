"""All documents' counts, which every fit starts from. They are made once for each way of finding terms."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Matrix, offsets_of
from nearkin.engine.selection import renumbered
from nearkin.engine.spilling import large_array
from nearkin.engine.team import Team
from nearkin.engine.text.function_words import Listed, listed_among
from nearkin.engine.text.merging import CountedPartition, merge_vocabularies
from nearkin.schema.vectorizer import Vectorizer

SELECTING = {"min_df", "max_df", "max_features"}
WEIGHING = {"tf", "sublinear_tf", "augment", "k1", "b", "idf", "norm", "lsa"}
COUNTS_KEPT = 2


class Counted(NamedTuple):
    matrix: Matrix  # float32 values
    terms: pa.Array
    function_words: Listed
    text_bytes: int


def counting_key(options: Vectorizer) -> str:
    """Is the same for vectorizers that find the same terms in a text."""
    return options.model_dump_json(exclude=SELECTING | WEIGHING)


class Counter:
    """Joins the counts of the partitions, and keeps the latest few. It is for the driver, since `count` is a stage."""

    def __init__(self, count: Callable[[Vectorizer], list[CountedPartition]], team: Team) -> None:
        self._count, self._team = count, team
        self._counted: dict[str, Counted] = {}

    def __call__(self, options: Vectorizer) -> Counted:
        if (key := counting_key(options)) not in self._counted:
            self._counted = dict(list(self._counted.items())[1 - COUNTS_KEPT :])
            self._counted[key] = _joined(self._count(options), options, self._team)
        return self._counted[key]


def _joined(partitions: Sequence[CountedPartition], options: Vectorizer, team: Team) -> Counted:
    terms, numberings, frequencies, *_ = merge_vocabularies(partitions, [], team)
    if len(partitions) == 1:
        matrix = partitions[0].counts.get()
    else:
        entries, sizes, start = int(frequencies.sum()), [], 0
        columns, values = large_array(entries, np.int32), large_array(entries, np.float32)
        for partition, numbering in zip(team.tracked(partitions), numberings, strict=True):
            counts = renumbered(partition.counts.get(), numbering, team)
            stop = start + len(counts.terms)
            columns[start:stop], values[start:stop], start = counts.terms, counts.values, stop
            sizes.append(np.diff(counts.offsets))
        matrix = Matrix(offsets_of(np.concatenate(sizes)), columns, values)
    return Counted(matrix, terms.arrow(), listed_among(terms, options), sum(each.text_bytes for each in partitions))
