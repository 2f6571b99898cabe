"""A client's socket that says how long it has kept its thread waiting, so that another thread can drop it."""

import socket
import struct
import time
from contextlib import suppress
from typing import NamedTuple

SILENCE_SECONDS = 60.0
"""How long an upload or a download may stand still."""
SLICE_BYTES = 256 << 10


class Wait(NamedTuple):
    since: float
    deadline: float
    is_sending: bool = False

    @classmethod
    def of(cls, seconds: float, *, is_sending: bool = False) -> "Wait":
        return cls(now := time.monotonic(), now + seconds, is_sending)


class ClientSocket:
    """Has what gunicorn calls of a socket. It always blocks: a timeout would cost each call a `poll`, and the GIL."""

    def __init__(self, client: socket.socket) -> None:
        client.setblocking(True)
        self._socket, self.shutdown, self.close = client, client.shutdown, client.close
        self.wait: Wait | None = None
        self.idle: Wait | None = None
        """Is set between two requests, where all reads share one deadline."""
        self.is_dropped = False
        self._holds_next, self._held = False, b""

    def setblocking(self, _: object) -> None:
        """Does nothing."""

    settimeout = setblocking

    def recv(self, most: int) -> bytes:
        """Returns no bytes once the client has hung up or was dropped."""
        self.wait = wait = self.idle or Wait.of(SILENCE_SECONDS)
        if wait.deadline < time.monotonic():
            self.is_dropped = True
        try:
            return b"" if self.is_dropped else self._socket.recv(most)
        except OSError:
            return b""
        finally:
            self.wait = None

    def hold_next(self) -> None:
        """Lets the next write leave with the one after it, which saves a small answer one of its two packets."""
        self._holds_next = True

    def sendall(self, data: bytes) -> None:
        if self._holds_next:
            self._holds_next, self._held = False, data
        else:
            data, self._held = self._held + data, b""
            self.send(data)

    def flush(self) -> None:
        if self._held:
            self.sendall(b"")

    def send(self, data: bytes) -> None:
        """Sends in slices, so that a slow client has the full time for each."""
        try:
            for start in range(0, len(data), SLICE_BYTES):
                self.wait = Wait.of(SILENCE_SECONDS, is_sending=True)
                self._socket.sendall(memoryview(data)[start : start + SLICE_BYTES])
        finally:
            self.wait = None

    def drop(self, *, is_sending: bool) -> None:
        """Wakes the thread. A sender that has stalled can still be told so."""
        self.is_dropped = True
        with suppress(OSError):  # the client has gone already
            if is_sending:  # or the system would keep the unsent bytes after the close
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._socket.shutdown(socket.SHUT_RDWR if is_sending else socket.SHUT_RD)
