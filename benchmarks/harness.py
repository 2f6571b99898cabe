"""Runs each contestant in a fresh process, and notes its best time and its peak memory."""

import json
import lzma
import multiprocessing
import resource
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import psutil

from nearkin.settings import usable_cores

CORES = usable_cores()
REPEATS = 3
ENOUGH_SECONDS = 15
"""A contestant that has used this much is not run again."""


@dataclass(frozen=True)
class Corpus:
    """Files with one {id, text, label} a line, plain or as .xz."""

    paths: tuple[Path, ...]
    limit: int | None = None

    @classmethod
    def parse(cls, spelling: str) -> "Corpus":
        """A+B joins two files, and A:N takes the first N lines."""
        paths, _, limit = spelling.partition(":")
        return cls(tuple(map(Path, paths.split("+"))), int(limit) if limit else None)

    @property
    def name(self) -> str:
        name = self.paths[0].name.partition(".")[0] + (f" and {len(self.paths) - 1} more" if self.paths[1:] else "")
        return f"{name}, first {self.limit:,}" if self.limit else name

    def lines(self) -> list[bytes]:
        lines: list[bytes] = []
        for path in self.paths:
            with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as file:
                lines += file
        return lines[: self.limit]

    def column(self, name: str) -> list:
        return [json.loads(line).get(name) for line in self.lines()]


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    note: str = ""


def best_of(work: Callable[[], object], note: Callable[[list], str] | None = None) -> Timing:
    """`note` gets every run's outcome."""
    times: list[float] = []
    outcomes = []
    while len(times) < REPEATS and sum(times) < ENOUGH_SECONDS:
        started = time.perf_counter()
        outcome = work()
        times.append(time.perf_counter() - started)
        outcomes.append(outcome if note else None)
        del outcome
    return Timing(min(times), peak_megabytes(), note(outcomes) if note else "")


def timed(work: Callable[[], object]) -> float:
    """Once, or the best of up to three runs if they are quick."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_megabytes(pid: int | str = "self") -> float:
    status = Path(f"/proc/{pid}/status")
    if not status.exists():  # macOS, which counts in bytes
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def watching_children() -> Iterator[list[float]]:
    """The list gets the peaks, in MB, that this process's descendants reach meanwhile."""
    peaks, over = [0.0], threading.Event()
    for child in psutil.Process().children(recursive=True):
        with suppress(OSError):
            Path(f"/proc/{child.pid}/clear_refs").write_text("5")  # forgets its earlier peak

    def watch() -> None:
        is_over = False
        while not is_over:
            is_over = over.wait(0.25)
            for child in psutil.Process().children(recursive=True):
                with suppress(OSError, IndexError):
                    peaks.append(peak_megabytes(child.pid))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        over.set()
        watcher.join()


def in_fresh_process(function: str, *arguments, **options):
    """`function` is "module.function". It is imported there, so that no side pays for the other's libraries."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call, function, arguments, options).result()


def _call(function: str, arguments: tuple, options: dict):
    module, _, name = function.rpartition(".")
    return getattr(import_module(f"benchmarks.{module}"), name)(*arguments, **options)
