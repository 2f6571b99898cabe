"""A load generator on bare sockets, so that it takes little of the cores that it shares with the server."""

import json
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Load:
    per_second: float
    p95_milliseconds: float


def request(path: str, body: object = None) -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    head = f"{'POST' if content else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
    return (
        head + f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n" * bool(content) + "\r\n"
    ).encode() + content


def run_load(port: int, requests: Iterator[bytes], connections: int, seconds: float, pause: float = 0) -> Load:
    """Each connection sends its next request when it has its answer, but no sooner than `pause` after its last."""
    with ExitStack() as stack:
        selector, sent_at, latencies = stack.enter_context(selectors.DefaultSelector()), {}, []
        for _ in range(connections):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(connection, selectors.EVENT_READ, bytearray())
            sent_at[connection] = time.perf_counter()
            connection.sendall(next(requests))
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            for ready, _ in selector.select(1):
                connection, answer = ready.fileobj, ready.data
                answer += connection.recv(1 << 16)
                if answer.endswith(b"}\n"):
                    assert answer.startswith(b"HTTP/1.1 200"), answer
                    answer.clear()
                    latencies.append(time.perf_counter() - sent_at[connection])
                    if pause:
                        time.sleep(max(0, pause - latencies[-1]))
                    sent_at[connection] = time.perf_counter()
                    connection.sendall(next(requests))
    return Load(len(latencies) / seconds, 1000 * float(np.percentile(latencies, 95)))
