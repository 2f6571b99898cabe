"""A program named `nearkin`, for scripts to call, that has its command forked as in `forking.py`."""

import json
import os
import shlex
import socket
import sys
import threading
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import wait
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingUnixStreamServer
from tempfile import TemporaryDirectory

from tests.forking import Forked
from tests.service import kill

PROGRAM = """
import json, os, socket, sys

address, *arguments = sys.argv[1:]
if arguments[:3] == ["-P", "-m", "nearkin"]:  # It is called in place of Python.
    del arguments[:3]
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(address)
    socket.send_fds(connection, [b" "], [0, 1, 2])
    connection.sendall(json.dumps([arguments, dict(os.environ), os.getcwd()]).encode() + b"\\n")
    sys.exit(int(connection.recv(8)))
"""


class _Command(BaseRequestHandler):
    """Runs until the command ends, or until the program that asked for it is killed."""

    def handle(self):
        with ExitStack() as stack:
            streams = socket.recv_fds(self.request, 1, 3)[1]
            for stream in streams:
                stack.callback(os.close, stream)
            arguments, environment, folder = json.loads(stack.enter_context(self.request.makefile("rb")).readline())
            process = Forked(arguments, environment, streams, folder)
        with process:
            if self.request in wait([self.request, process.sentinel]):
                kill(process)
            else:
                self.request.sendall(b"%d" % process.wait())


@contextmanager
def stand_in():
    """Yields the path of the program, which is alone in its folder."""
    with TemporaryDirectory() as folder, ThreadingUnixStreamServer(f"{folder}/.socket", _Command) as server:
        words = [sys.executable, "-I", "-S", "-c", PROGRAM, server.server_address]
        program = Path(folder, "nearkin")
        program.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        program.chmod(0o700)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield program
        finally:
            server.shutdown()


@contextmanager
def with_forked_children():
    """Yields the words that start `nearkin` from nothing, such that `serve` has its API and its worker forked."""
    with stand_in() as program:
        yield [sys.executable, "-c", f"import sys; sys.executable = {str(program)!r}; import nearkin.__main__"]
