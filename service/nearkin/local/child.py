"""A child process that cannot outlive this one."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Self

# The guard leads the child's process group and waits on a pipe from this process. However this process
# ends, `kill -9` included, the kernel closes the pipe, and the guard kills the group.
GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0", "nearkin-guard")


@dataclass
class Child:
    """Runs a command for the length of a `with` block, in a process group of its own.

    Ctrl-C therefore reaches only this process, which stops its children in order.
    """

    name: str
    command: Sequence[str]
    grace_seconds: float
    environment: Mapping[str, str] | None = field(default=None, repr=False)
    log: Path | None = None
    inherited_files: Sequence[int] = ()
    before_each_start: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stop()

    def restart(self) -> None:
        self._stop()
        self._start()

    def seconds_since_start(self) -> float:
        return time.monotonic() - self._started_at

    def ending(self) -> str | None:
        """How the process ended, as a sentence, or None while it runs."""
        status = self._process.poll()
        if status is None:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        if self.log is None:
            return f"The {self.name} {how}."
        last_line = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
        return f"The {self.name} {how}. Its log, {self.log}, ends with {last_line!r}."

    def _start(self) -> None:
        self.before_each_start()
        self._started_at = time.monotonic()
        self._guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0)
        with self.log.open("ab") if self.log else nullcontext() as output:
            self._process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self.environment,
                pass_fds=self.inherited_files,
                process_group=self._guard.pid,
            )

    def _stop(self) -> None:
        if self._guard.returncode is not None:
            return
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(self.grace_seconds)
        # The guard is not reaped yet, so its id still names this group. macOS refuses a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._process.wait()
        self._guard.communicate()
