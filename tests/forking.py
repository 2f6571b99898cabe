"""Forks `nearkin` commands from a process that has loaded the libraries and the kernels, which saves two seconds each.

The tests of `serve`, the wheel, the compose file and `spawn` cover a start from nothing, as does one run of each job
type's command and of each group of commands.
"""

import multiprocessing
import os
import subprocess
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection
from tempfile import TemporaryFile

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.preloaded"])


def _read_on_import(environment):
    return {name: environment[name] for name in environment if name.startswith(("NUMBA_", "PYTHON", "NEARKIN_CACHE"))}


_USUAL = _read_on_import(os.environ)


def can_fork(environment):
    return _read_on_import(environment) == _read_on_import(os.environ) == _USUAL


class Forked:
    """Stands in for `subprocess.Popen`. The process leads a group of its own, and `streams` become its 0, 1 and 2."""

    def __init__(self, arguments, environment, streams=(0, 1, 2), folder=None):
        with ExitStack() as stack:
            # multiprocessing knows how to hand a connection's descriptor over.
            copies = [stack.enter_context(Connection(os.dup(stream))) for stream in streams]
            has_group, says_so = CONTEXT.Pipe(duplex=False)
            self._process = CONTEXT.Process(target=_run, args=[arguments, environment, copies, folder, says_so])
            self._process.start()
        says_so.close()
        with has_group:
            has_group.recv()
        self.args, self.pid, self.sentinel = arguments, self._process.pid, self._process.sentinel

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def run_forked(arguments, environment, stdin=b"", folder=None):
    """Stands in for `subprocess.run`, and captures the output as bytes."""
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        streams = [file.fileno() for file in (given, output, errors)]
        with Forked(list(map(str, arguments)), dict(environment), streams, folder) as process:
            try:
                status = process.wait(120)
            finally:
                process.kill()
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(arguments, status, output.read(), errors.read())


def _run(arguments, environment, streams, folder, says_so):
    from nearkin.cli.main import app
    from nearkin.settings import limits

    os.setsid()
    with says_so:
        says_so.send(True)
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)  # multiprocessing has closed it
    os.chdir(folder or ".")
    os.environ.clear()
    os.environ.update(environment)
    limits.cache_clear()
    sys.argv = ["nearkin", *arguments]
    app(prog_name="nearkin")
