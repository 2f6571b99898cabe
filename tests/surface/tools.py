"""Runs the command as a user does, and puts an unreliable network between a client and the service."""

import json
import os
import pty
import re
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

from tests.forking import Forked, run_forked
from tests.service import NEARKIN

SAMPLE = files("nearkin") / "local" / "sample_tickets.ndjson"
TICKETS = [json.loads(line) for line in SAMPLE.read_text().splitlines()]
HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>"


def nearkin(*words, stdin=b"", cwd=None):
    return run_forked(words, os.environ, stdin, cwd)


def nearkin_from_nothing(*words, stdin=b"", **options):
    return subprocess.run([*NEARKIN, *map(str, words)], input=stdin, capture_output=True, timeout=120, **options)


def rows_from(*words, run=nearkin, **options):
    ran = run(*words, **options)
    assert ran.returncode == 0, ran.stderr.decode()
    return [json.loads(line) for line in ran.stdout.splitlines()]


def error_from(*words, **options):
    ran = nearkin(*words, **options)
    (line,) = ran.stderr.decode().splitlines()
    assert (ran.returncode != 0, ran.stdout, line[:9]) == (True, b"", "nearkin: ")
    return line


def on_terminal(*words):
    """What a terminal is sent, without colours."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "100", "TERM": "xterm"}
    with Forked(list(map(str, words)), environment, [theirs] * 3):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := os.read(ours, 65536):
                shown += piece
    os.close(ours)
    return re.sub(r"\x1b\[[0-9;]*m", "", shown.decode())


@contextmanager
def unreliable(api):
    """A proxy. Each request takes the next of its `faults`: None, a status, "drop" (the answer) or "cut" (it short)."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = proxy.faults.pop(0) if proxy.faults else None
            proxy.requests.append(self.command)
            if isinstance(fault, int):
                self.send_response(fault)
                self.send_header("Retry-After", proxy.retry_after)
                self.end_headers()
                return
            answer = api.request(self.command, self.path, content=body, headers=dict(self.headers))
            if fault != "drop":
                self.send_response(answer.status_code)
                self.send_header("Content-Length", len(answer.content))
                self.end_headers()
                self.wfile.write(answer.content[: len(answer.content) // 2] if fault == "cut" else answer.content)

        do_GET = do_POST = do_PATCH = do_DELETE = relay  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.url, proxy.faults, proxy.requests, proxy.retry_after = f"http://127.0.0.1:{proxy.server_port}", [], [], 0
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
