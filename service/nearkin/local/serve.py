"""`nearkin serve`: a Redis-protocol server, a worker and the API, started and stopped together."""

import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Thread
from types import FrameType
from typing import NoReturn

from nearkin.errors import CannotRun
from nearkin.local.address import own_url, require_free_port, require_key_beyond_loopback
from nearkin.local.child import Child
from nearkin.local.data_folder import data_path, locked_data_folder, storage_url
from nearkin.local.demo import show_demo
from nearkin.local.redis_check import require_reachable
from nearkin.local.redis_server import starting_redis
from nearkin.local.reserve import Reserve
from nearkin.local.supervisor import keep_running, wait_until_ready
from nearkin.settings import Settings, usable_cores, usable_memory

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ROOMY_BYTES = 4 << 30
"""With less memory than this, a second API process is not worth its 200 MB."""


def run_service(settings: Settings, host: str, port: int, data_dir: Path | None, *, demo: bool) -> NoReturn:
    require_key_beyond_loopback(settings, host)
    if demo and settings.has_keys and not settings.api_keys:
        raise CannotRun("--demo submits jobs, which a read key or a site key may not. Set NEARKIN_API_KEYS too.")
    if data_dir and settings.redis_url:
        print("--data-dir is not used: the data is at NEARKIN_REDIS_URL.", file=sys.stderr, flush=True)
    _exit_on_stop_signals()

    # The stack stops them in reverse: the API, so that no new work arrives, then the worker, then Redis.
    with ExitStack() as stack:
        children, tasks, environment = [], [], {"NEARKIN_LOG_LEVEL": "warning", **os.environ}
        if redis_url := settings.redis_url:
            # Other machines may share that server, so nothing may be stored in a folder that only this one sees.
            if not settings.redis_sentinels:
                require_reachable(settings)
            require_free_port(host, port)
            print("Starting Nearkin, with its data at NEARKIN_REDIS_URL.", flush=True)
        else:
            folder = stack.enter_context(locked_data_folder(data_path(data_dir)))
            require_free_port(host, port)
            server, redis_url = stack.enter_context(starting_redis(folder))
            children.append(server)
            tasks.append(Reserve(folder.store).tend)
            environment["NEARKIN_STORAGE_URL"] = settings.storage_url or storage_url(folder.root)
            environment["NEARKIN_INDEX_DIR"] = str(settings.index_dir or folder.root / "indexes")
            print(f"Starting Nearkin, with its data in {folder.root}.", flush=True)
        environment["NEARKIN_REDIS_URL"] = redis_url
        environment["NEARKIN_API_PROCESSES"] = str(api_processes(settings, usable_cores(), usable_memory()))
        children.append(stack.enter_context(_role("worker", ["worker"], environment)))
        children.append(stack.enter_context(_role("API", ["api", f"--host={host}", f"--port={port}"], environment)))

        url = own_url(host, port)
        wait_until_ready(children, url, tasks)
        print(f"Nearkin is ready at {url}, with its API described at {url}/docs. Ctrl-C stops it.", flush=True)
        if demo:
            key = settings.api_keys[0] if settings.api_keys else None
            Thread(target=show_demo, args=(url, key), daemon=True).start()
        keep_running(children, tasks)


def api_processes(settings: Settings, cores: int, memory: int) -> int:
    """One process answers on one core at a time. With more than two, each would have little of the uploads' budget."""
    if "api_processes" in settings.model_fields_set:
        return settings.api_processes
    return min(2, cores) if memory >= ROOMY_BYTES else 1


def _role(name: str, arguments: list[str], environment: dict[str, str]) -> Child:
    return Child(
        name,
        # -P: a file in the current folder must not stand in for a module.
        [sys.executable, "-P", "-m", "nearkin", *arguments],
        # A job that is cut short runs again when its lease ends, so there is no need to wait for it.
        grace_seconds=2,
        environment=environment,
    )


def _exit_on_stop_signals() -> None:
    def exit_once(number: int, frame: FrameType | None) -> NoReturn:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(0)

    for each in STOP_SIGNALS:
        under_nohup = each == signal.SIGHUP and signal.getsignal(each) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(each, exit_once)
