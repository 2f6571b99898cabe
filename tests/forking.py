"""Forks `nearkin` commands from a process that has loaded the libraries and the kernels, which saves two seconds each.

The tests of `serve`, the wheel, the compose file and `spawn` cover a start from nothing.
"""

import multiprocessing
import os
import subprocess
import sys
from multiprocessing.connection import Connection

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.preloaded"])


def _read_on_import(environment):
    return {name: environment[name] for name in environment if name.startswith(("NUMBA_", "PYTHON", "NEARKIN_CACHE"))}


_USUAL = _read_on_import(os.environ)


def can_fork(environment):
    return _read_on_import(environment) == _read_on_import(os.environ) == _USUAL


class Forked:
    """Stands in for `subprocess.Popen`. The process leads a group of its own, and has this one's standard streams."""

    def __init__(self, arguments, environment):
        with Connection(os.dup(1)) as output, Connection(os.dup(2)) as errors:
            has_group, says_so = CONTEXT.Pipe(duplex=False)
            self._process = CONTEXT.Process(target=_run, args=[arguments, environment, output, errors, says_so])
            self._process.start()
        says_so.close()
        with has_group:
            has_group.recv()
        self.args, self.pid = arguments, self._process.pid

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


def _run(arguments, environment, output, errors, says_so):
    from nearkin.cli.main import app
    from nearkin.settings import limits

    os.setsid()
    with says_so, output, errors:
        os.dup2(output.fileno(), 1)
        os.dup2(errors.fileno(), 2)
        says_so.send(True)
    os.environ.clear()
    os.environ.update(environment)
    limits.cache_clear()
    sys.argv = ["nearkin", *arguments]
    app(prog_name="nearkin")
