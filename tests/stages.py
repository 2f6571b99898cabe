"""Runs stages as many workers would, but in this process."""

import random
from contextlib import contextmanager
from unittest.mock import patch

from nearkin.documents.rows import slices_to_store
from nearkin.engine.stages import Scheduler, Stage, Stages
from nearkin.engine.team import Team
from nearkin.settings import limits
from nearkin.store.blobs import encode
from nearkin.store.packing import Packer


class PackingScheduler(Scheduler):
    """Deals the partitions to workers at random, who share nothing with the driver or each other but bytes."""

    def __init__(self, workers=3, seed=0):
        self.names, self._contents, self._random = [], [], random.Random(seed)
        self._driver, *self._workers = (Packer(self._read, None) for _ in range(workers + 1))

    def run(self, task, partitions, team):
        self.names.append((getattr(task, "func", task).__name__, len(partitions)))
        packed_task, *packed = (self._driver.pack(each, self._store) for each in (task, *partitions))
        stages = [Stage(worker.unpack(packed_task), len(partitions), team) for worker in self._workers]
        results = {}
        for number in self._random.sample(range(len(partitions)), len(partitions)):
            worker, stage = self._random.choice(list(zip(self._workers, stages, strict=True)))
            results[number] = worker.pack(stage.run(number, worker.unpack(packed[number])), self._store)
        return [self._driver.unpack(results[number]) for number in range(len(partitions))]

    def _store(self, leaves):
        for leaf in leaves:
            is_table = hasattr(leaf.content, "schema")
            contents = list(map(encode, slices_to_store(leaf.content))) if is_table else [leaf.content]
            addresses = [{"at": len(self._contents) + place} for place in range(len(contents))]
            self._contents += [content.to_pybytes() for content in contents]
            leaf.address = addresses if is_table else addresses[0]

    def _read(self, address):
        return self._contents[address["at"]]


def among_workers(workers=3, seed=0):
    return Stages(Team(), PackingScheduler(workers, seed))


@contextmanager
def partitions_of(size):
    """Cuts documents into partitions of about so many bytes."""
    with patch.object(limits(), "partition_bytes", size):
        yield
