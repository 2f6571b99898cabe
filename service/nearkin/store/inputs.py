"""A job's stored documents, cut into partitions that any worker can read."""

import zlib
from functools import partial

import numpy as np

from nearkin.documents.partitions import DocumentPartition, even_cuts
from nearkin.store.claims import Claim
from nearkin.store.jobs import inputs_of
from nearkin.store.packing import Addressed


class StoredInputs:
    def __init__(self, claim: Claim) -> None:
        own, against, self.against_fields = inputs_of(claim.store, claim.job_id, claim.record)
        self._sides = [own, against] if against else [own]
        self.size = sum(batch.bytes for side in self._sides for batch in side.batches)
        cuts = [even_cuts(np.array([batch.bytes for batch in side.batches], np.int64)) for side in self._sides]
        self.layout = zlib.crc32(repr(cuts).encode())
        """Differs between two drivers that cut otherwise, as after an erasure, and so cannot share partial results."""
        self.own = [self._partition(0, *cut) for cut in cuts[0]]
        self.against = [self._partition(1, *cut) for cut in cuts[1]] if against else []

    def find(self, side: int, start: int, stop: int) -> Addressed:
        """Gives the documents of a range of one side's batches."""
        snapshot = self._sides[side]
        return Addressed([side, start, stop], partial(snapshot.documents, batches=snapshot.batches[start:stop]))

    def _partition(self, side: int, start: int, stop: int) -> DocumentPartition:
        snapshot = self._sides[side]
        return DocumentPartition(
            self.find(side, start, stop), sum(map(snapshot.living_rows, snapshot.batches[start:stop]))
        )
