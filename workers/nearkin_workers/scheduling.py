"""Shares a job's stages among workers.

The worker that has claimed the job is its *driver*: it runs the analysis, offers each stage's partitions, and takes
them like any other. A *helper* only takes partitions. Celery carries the invitations, and the store says who has what.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from nearkin.engine.stages import Deferred, Partition, Result, Scheduler, Stage
from nearkin.engine.team import Team
from nearkin.schema.errors import Problem
from nearkin.settings import limits
from nearkin.store.claims import Claim
from nearkin.store.inputs import StoredInputs
from nearkin.store.queue import celery_app, own_queue, send_job
from nearkin.store.stages import StageBoard, Turn
from nearkin.store.upkeep import count_workers

SOLO_SECONDS = 0.5
"""A job that is quicker than this gains nothing from other workers."""
LARGE_PARTITIONS = 6
"""A job that would fill so many is shared from its start. Storing its partial results also keeps them out of memory."""
ROOM_PER_BYTE = 3
"""Partial results take about so many times the documents' size."""


class SharingScheduler(Scheduler):
    """Runs stages in this process until the job turns out to be worth sharing. The result is the same either way."""

    def __init__(self, claim: Claim, inputs: StoredInputs, board: StageBoard) -> None:
        self._claim, self._inputs, self._board = claim, inputs, board
        self._stages, self._started = 0, time.monotonic()
        self._is_large = inputs.size >= LARGE_PARTITIONS * limits().partition_bytes
        is_taken_over = "attempts" in claim.record  # the record is as it was before this claim
        self.is_sharing = is_taken_over and board.has_partials()
        self._next_look = self._started + (0 if self._is_large else SOLO_SECONDS)

    def run(
        self, task: Callable[[Partition, Team], Result], partitions: Sequence[Partition], team: Team
    ) -> list[Result]:
        self._stages += 1
        name = f"{self._inputs.layout}.{self._stages}.{_name_of(task)}.{len(partitions)}"
        unstarted, offered, results = deque(range(len(partitions))), list[int](), dict[int, Result]()
        starting = threading.Lock()

        def offer_the_rest() -> None:
            with starting:
                if unstarted and self._is_worth_sharing():
                    offered.extend(unstarted)
                    unstarted.clear()
                    self._open(name, task, partitions, offered)

        def report(share: float) -> None:
            team.report(share)
            offer_the_rest()  # a long partition should not keep the others from them

        stage = Stage(task, len(partitions), Team(team.threads, report))

        def run_next(_: int) -> None:
            with starting:
                if not unstarted:
                    return
                number = unstarted.popleft()
            results[number] = stage.run(number, partitions[number])

        offer_the_rest()
        taker = _Taker(self._board, name, stage, partitions.__getitem__)
        team.map(run_next, range(len(unstarted)))
        if offered and not self._board.is_done(name, offered):
            # Another stage shows only if a failover has lost this one. Then its results are found missing.
            while (turn := self._board.look()).stage == name and (turn.waiting or turn.taken):
                stage.report_left(turn.waiting + turn.taken)
                (taker.take_all if turn.waiting else self._board.wait)(turn)
        results |= zip(offered, self._board.results(name, offered), strict=True)
        return [results[number] for number in range(len(partitions))]

    def _open(self, name: str, task: object, partitions: Sequence[object], offered: list[int]) -> None:
        if self._board.is_done(name, offered):  # under an earlier driver
            return
        # The plan has every partition, since a helper keeps it, and a later driver may offer more of them.
        if invited := self._board.open(name, (task, list(map(Deferred, partitions))), offered):
            with celery_app(self._claim.store.settings) as app:
                for worker in invited:
                    send_job(app, self._claim.job_id, own_queue(worker), helping=True)

    def _is_worth_sharing(self) -> bool:
        if self.is_sharing or (now := time.monotonic()) < self._next_look:
            return self.is_sharing
        self._next_look, store = now + SOLO_SECONDS, self._claim.store
        # A lone worker still stores a long job's partial results for its successor, unless Redis must hold them.
        is_long = self._is_large or now - self._started > store.settings.lease_seconds
        if (is_long and store.storage.url) or count_workers(store) > 1:
            with suppress(Problem):
                self._board.require_room(ROOM_PER_BYTE * self._inputs.size)
                self.is_sharing = True
        return self.is_sharing


def help_with_stages(board: StageBoard, team: Team) -> None:
    """Stays between the stages, to keep what it has loaded, until the job ends or another needs a worker."""
    taker = None
    while not (turn := board.look()).leave:
        if not turn.waiting:
            board.wait(turn)
            continue
        if not taker or taker.name != turn.stage:
            task, partitions = board.plan(turn.stage)
            taker = _Taker(board, turn.stage, Stage(task, len(partitions), team), partial(_loaded, partitions))
        taker.take_all(turn)


class _Taker:
    def __init__(self, board: StageBoard, name: str, stage: Stage[Any, Any], partition: Callable[[int], Any]) -> None:
        self.name, self._board, self._stage, self._partition = name, board, stage, partition

    def take_all(self, turn: Turn) -> None:
        """Runs partitions while any wait. Of a few, it takes only its share at a time, and gives each more threads."""
        side_by_side = min(self._stage.threads, -(-(turn.waiting + turn.taken) // turn.workers))
        has_failed = threading.Event()

        def take(thread: int) -> None:
            turn = self._board.take(self.name, thread)
            try:
                while turn.partition is not None and not has_failed.is_set():
                    self._stage.report_left(turn.waiting + turn.taken)
                    result = self._stage.run(turn.partition, self._partition(turn.partition), side_by_side)
                    turn = self._board.hand_in(self.name, thread, turn.partition, result)
                    del result
            except BaseException:
                has_failed.set()
                raise

        Team(side_by_side).map(take, range(side_by_side))


def _loaded(partitions: list[Deferred[Any]], number: int) -> Any:
    return partitions[number].get()


def _name_of(task: Any) -> str:
    return str(getattr(task, "func", task).__name__)
