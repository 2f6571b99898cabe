"""Runs commands with their output kept, and follows the processes that they start."""

import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.service import eventually, kill

ROOT = Path(__file__).parents[2]


@dataclass
class Logged:
    process: subprocess.Popen
    log: Path

    def output(self):
        return self.log.read_text()

    def wait_for_output(self, text):
        eventually(lambda: text in self.output() or self.process.poll() is not None, 180)
        assert text in self.output(), self.output()

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, role):
        """The running "api", "worker" or "redis" that `nearkin serve` started, or None."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                is_redis = child.name() in ("redis-server", "valkey-server")
                if is_running(child) and (role in child.cmdline() or (role == "redis" and is_redis)):
                    return child
        return None


@contextmanager
def logged(words, log, environment):
    """Runs a command in the log's folder, as the leader of a process group."""
    with (
        log.open("w") as output,
        subprocess.Popen(
            list(map(str, words)),
            cwd=log.parent,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Logged(process, log)
        finally:
            if process.poll() is None:
                kill(process)
            print(log.read_text())  # pytest shows it if the test fails


def is_running(process):
    # In a container, nothing may reap an orphan.
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def all_end(processes):
    return eventually(lambda: not any(map(is_running, processes)), 5)
