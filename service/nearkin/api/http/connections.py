"""The open connections of one process: how many there may be, and how long each may keep its thread waiting."""

import logging
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

SILENCE_SECONDS = 60.0
"""How long an upload or a download may stand still."""
MOST_STALLED_DOWNLOADS = 100
"""Each keeps up to about 16 MB of rows that were read ahead."""
CROWDED_SECONDS = 1.0
"""At a limit, a connection that has kept its thread waiting for this long may be dropped, the longest first."""
_SLICE_BYTES = 256 << 10

log = logging.getLogger(__name__)


class ClientGoneError(ConnectionError):
    """The client has hung up, or was dropped."""


class Wait(NamedTuple):
    """Describes a thread's wait for its client."""

    since: float
    deadline: float
    is_sending: bool


class Connection:
    """A blocking socket that another thread can drop.

    It has no timeout of its own, which would cost each call a `poll` and one more wait for the GIL.
    """

    def __init__(self, client: socket.socket) -> None:
        client.setblocking(True)  # on macOS, it is as the listener is
        self.socket = client
        self.wait: Wait | None = None
        self.is_idle = True
        """It is between two requests."""
        self.is_last_request = False
        self.is_dropped = False

    def receive(self, most: int, since: float | None = None, seconds: float | None = None) -> bytes:
        """Returns no bytes if the client has hung up, or has sent nothing within `seconds` of `since`."""
        since = since or time.monotonic()
        self.wait = wait = Wait(since, since + (seconds or SILENCE_SECONDS), is_sending=False)
        try:
            return b"" if self.is_dropped or time.monotonic() > wait.deadline else self.socket.recv(most)
        except OSError:
            return b""
        finally:
            self.wait = None

    def send(self, data: bytes) -> None:
        """Sends in slices, so that a slow client has the full time for each."""
        try:
            for start in range(0, len(data), _SLICE_BYTES):
                self.wait = Wait(now := time.monotonic(), now + SILENCE_SECONDS, is_sending=True)
                self.socket.sendall(memoryview(data)[start : start + _SLICE_BYTES])
        except OSError as error:
            raise ClientGoneError from error
        finally:
            self.wait = None

    def hang_up(self, seconds: float) -> None:
        """Waits for the client to close too. Unread bytes would make a close a reset, which can hide the answer."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
        self.is_idle, since = True, time.monotonic()
        while self.receive(_SLICE_BYTES, since, seconds):
            pass

    def drop(self, *, is_sending: bool) -> None:
        """Wakes the thread. A sender that has stalled can still be told so."""
        self.is_dropped = self.is_last_request = True
        with suppress(OSError):  # the client has gone already
            if is_sending:  # or the system would keep the unsent bytes after the close
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.socket.shutdown(socket.SHUT_RDWR if is_sending else socket.SHUT_RD)


class Connections:
    """Runs `serve` for each connection, on a thread that ends with it."""

    def __init__(self, serve: Callable[[Connection], None], most: int) -> None:
        self._serve, self._most = serve, most
        self._open: set[Connection] = set()
        # A socket is closed and dropped only under this, or a drop could hit the next one to get its descriptor.
        self._changed = threading.Condition()

    def accept(self, listener: socket.socket, patience: float) -> None:
        """Takes one waiting connection. At the limit, it may stay in the listener's queue instead."""
        with self._changed:
            if len(self._open) >= self._most:
                self._drop_longest_stalled()
                if not self._changed.wait_for(lambda: len(self._open) < self._most, patience):
                    return
        try:
            self._start(Connection(listener.accept()[0]))
        except (BlockingIOError, ConnectionAbortedError):  # another process was quicker, or the client has left
            pass
        except (OSError, RuntimeError) as error:  # the system is out of descriptors or threads
            log.warning("A connection was not accepted", extra={"reason": str(error)})
            with self._changed:
                self._drop_longest_stalled()
                self._changed.wait(patience)

    def drop_stalled(self) -> None:
        with self._changed:
            stalled = self._stalled()
            downloads = [connection for wait, connection in stalled if wait.is_sending]
            for connection in downloads[:-MOST_STALLED_DOWNLOADS]:
                connection.drop(is_sending=True)
            for wait, connection in stalled:
                if wait.deadline < time.monotonic():
                    connection.drop(is_sending=wait.is_sending)

    def finish(self, seconds: float) -> None:
        """Lets the requests that have begun end, and takes no others."""
        with self._changed:
            for connection in self._open:
                connection.is_last_request = True
                if connection.is_idle:
                    connection.drop(is_sending=False)
            self._changed.wait_for(lambda: not self._open, seconds)

    def _start(self, connection: Connection) -> None:
        with self._changed:
            self._open.add(connection)
        try:
            threading.Thread(target=self._run, args=[connection], name="connection", daemon=True).start()
        except RuntimeError:
            self._close(connection)
            raise

    def _run(self, connection: Connection) -> None:
        try:
            with suppress(ClientGoneError):
                self._serve(connection)
        except Exception:
            log.exception("An answer broke off")
        finally:
            self._close(connection)

    def _close(self, connection: Connection) -> None:
        with self._changed:
            self._open.remove(connection)
            connection.socket.close()
            self._changed.notify()

    def _stalled(self) -> list[tuple[Wait, Connection]]:
        """The one that has waited longest comes first."""
        latest = time.monotonic() - CROWDED_SECONDS
        stalled = [(wait, each) for each in self._open if (wait := each.wait) and wait.since < latest]
        return sorted(stalled, key=lambda pair: pair[0].since)

    def _drop_longest_stalled(self) -> None:
        for wait, connection in self._stalled()[:1]:
            connection.drop(is_sending=wait.is_sending)
