"""The worker class that gunicorn runs in each API process."""

import os
import select
import time
from functools import partial

from gunicorn.workers.base import Worker

from nearkin.api.http.connections import Connections
from nearkin.api.http.gateway import serve_connection

TICK_SECONDS = 0.5


class ThreadPerConnection(Worker):  # type: ignore[misc]
    def run(self) -> None:
        connections = Connections(partial(serve_connection, self.wsgi), self.cfg.worker_connections)
        signals, next_tick = self.PIPE[0], 0.0
        while self.alive and self.ppid == os.getppid():
            if time.monotonic() > next_tick:
                next_tick = time.monotonic() + TICK_SECONDS
                self.notify()
                connections.drop_stalled()
            for ready in select.select([*self.sockets, signals], [], [], TICK_SECONDS)[0]:
                if ready == signals:
                    os.read(signals, 1024)
                else:
                    connections.accept(ready, TICK_SECONDS)
        for listener in self.sockets:
            listener.close()
        connections.finish(self.cfg.graceful_timeout)
