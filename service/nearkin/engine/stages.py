"""Work that is cut into stages, each of which calls one task on many partitions.

The code that starts the stages is the *driver*. A scheduler may run a partition in any worker, and a new driver may
take over from a dead one by running the same code again. So neither the stages, nor their partitions, nor what is
made of their results may depend on the machine, the clock or the number of threads.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from nearkin.engine.cache import Function
from nearkin.engine.team import ALONE, Team

Partition = TypeVar("Partition")
Result = TypeVar("Result")
Value = TypeVar("Value", covariant=True)


def task(function: Function) -> Function:
    """Lets another worker call a module's function, whose last argument is a `Team`. It changes no argument.

    Its arguments and its result may be made of plain values, numpy and Arrow data, Nearkin's own named tuples, data
    classes and schemas, other tasks, `partial`s of those, and the classes below.
    """
    function.is_task = True  # type: ignore[attr-defined]
    return function


class Deferred(Generic[Value]):
    """A large value. Passing it on is cheap, and only `get` loads it, anew at each call."""

    def __init__(self, value: Value) -> None:
        self._value = value

    def get(self, team: Team = ALONE) -> Value:
        return self._value


class Computed(Deferred[Value]):
    """What a task gives for these arguments. It is never stored, so it suits a step that has one consumer."""

    def __init__(self, task: Callable[..., Value], *arguments: Any) -> None:
        self.task, self.arguments = task, arguments

    def get(self, team: Team = ALONE) -> Value:
        return self.task(*self.arguments, team)


class Broadcast(Computed[Value]):
    """A value that many partitions need. Each worker computes it once, when it first asks, and keeps it."""

    def __init__(self, task: Callable[..., Value], *arguments: Any) -> None:
        super().__init__(task, *arguments)
        self._lock, self._kept = threading.Lock(), list[Value]()

    @staticmethod
    def of(value: Result) -> "Broadcast[Result]":
        """Sends a value to each worker once, however many stages use it."""
        return Broadcast(loaded, Deferred(value))

    def get(self, team: Team = ALONE) -> Value:
        with self._lock:
            if not self._kept:
                # The worker's other partitions are waiting for the same value, so their threads are free.
                self._kept.append(super().get(replace(team, threads=max(team.threads, team.all_threads))))
        return self._kept[0]


@task
def loaded(value: Deferred[Result], team: Team) -> Result:
    return value.get(team)


@task
def stored(value: Deferred[Result], team: Team) -> Deferred[Result]:
    return Deferred(value.get(team))


class Stage(Generic[Partition, Result]):
    """One worker's share in a stage: it gives each partition its threads, and adds up their progress."""

    def __init__(self, task: Callable[[Partition, Team], Result], partitions: int, team: Team) -> None:
        self._task, self._report, self._shares = task, team.report, [0.0] * partitions
        self._done, self.threads = 0.0, team.threads

    def report_left(self, partitions: int) -> None:
        """Counts in what other workers have done."""
        self._done = max(self._done, len(self._shares) - partitions)
        self._report(min(self._done / len(self._shares), 1))

    def run(self, number: int, partition: Partition, side_by_side: int | None = None) -> Result:
        def report(share: float) -> None:
            gain, self._shares[number] = share - self._shares[number], share
            self._done += gain
            self.report_left(len(self._shares))

        team = Team(-(-self.threads // (side_by_side or len(self._shares))), report, self.threads)
        with team.in_charge():
            report(0)
            result = self._task(partition, team)
        report(1)
        return result


class Scheduler:
    """Runs every partition in this process. A worker has a scheduler that shares them with other workers."""

    def run(
        self, task: Callable[[Partition, Team], Result], partitions: Sequence[Partition], team: Team
    ) -> list[Result]:
        stage = Stage(task, len(partitions), team)
        return team.map(lambda number: stage.run(number, partitions[number]), range(len(partitions)))


@dataclass(frozen=True)
class Stages:
    """What a driver starts stages with: one at a time, and from one thread. A task cannot start any."""

    team: Team = ALONE
    """For the steps between the stages, which no other worker shares."""
    scheduler: Scheduler = field(default_factory=Scheduler)

    def during(self, start: float, end: float) -> "Stages":
        return replace(self, team=self.team.during(start, end))

    def map(self, task: Callable[[Partition, Team], Result], partitions: Sequence[Partition]) -> list[Result]:
        """Starts the partitions in order, and gives their results in order. Use `partial` for what they share."""
        return self.scheduler.run(task, partitions, self.team) if len(partitions) else []

    def once(self, task: Callable[[Partition, Team], Result], argument: Partition) -> Result:
        """Runs a long step that does not divide, so that a new driver need not repeat it."""
        return self.map(task, [argument])[0]
