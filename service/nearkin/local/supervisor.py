"""Watches the service's processes, and restarts one that dies."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NoReturn

import httpx

from nearkin.errors import CannotRun
from nearkin.local.child import Child

# A child that dies this soon after its start, this many times in a row, will not get better.
SHORT_LIFE_SECONDS = 15
MAX_SHORT_LIVES = 5
LATER_START_SECONDS = 6
FIRST_START_SECONDS = 60

Tasks = Sequence[Callable[[], None]]
"""Each is called several times a second."""


def wait_until_ready(children: Sequence[Child], url: str, tasks: Tasks) -> None:
    """Returns once /readyz is 200. A child that dies before then is not tried again."""
    started_at = time.monotonic()
    explained = None
    with httpx.Client(base_url=url, timeout=3, trust_env=False) as client:
        while obstacle := _obstacle(client):
            for task in tasks:
                task()
            for child in children:
                if ending := child.ending():
                    raise CannotRun(f"Could not start. {ending}")
            waited = time.monotonic() - started_at
            reason = obstacle if waited > FIRST_START_SECONDS else "A first start compiles for up to a minute."
            if waited > LATER_START_SECONDS and reason != explained:
                print(f"Not ready yet. {reason}", flush=True)
                explained = reason
            time.sleep(0.1)


def keep_running(children: Sequence[Child], tasks: Tasks = ()) -> NoReturn:
    short_lives: Counter[str] = Counter()
    while True:
        time.sleep(0.25)
        for task in tasks:
            task()
        for child in children:
            if not (ending := child.ending()):
                continue
            died_young = child.seconds_since_start() < SHORT_LIFE_SECONDS
            short_lives[child.name] = short_lives[child.name] + 1 if died_young else 0
            if short_lives[child.name] >= MAX_SHORT_LIVES:
                raise CannotRun(f"Giving up after {MAX_SHORT_LIVES} failures in a row. {ending}")
            print(f"{ending} Starting it again.", file=sys.stderr, flush=True)
            child.restart()


def _obstacle(client: httpx.Client) -> str | None:
    """What keeps the service from being ready, if anything does."""
    try:
        answer = client.get("/readyz")
        return None if answer.is_success else str(answer.json()["detail"])
    except (httpx.TransportError, ValueError, KeyError):
        return "The API is starting."
