"""Makes this process one that runs a single job: quick to start, quick to stop, and as exact as a worker."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from pydantic import ValidationError

from nearkin.cli.inputs import with_input
from nearkin.cli.outputs import Destination
from nearkin.cli.terminal import watching
from nearkin.interface.bodies import Body
from nearkin.interface.results import Result
from nearkin.startup import load_libraries


def run_and_exit(
    job_type: str, parameters: dict[str, str], file: str | None, input_format: str | None, destination: Destination
) -> NoReturn:
    with _dying_on_interrupt():
        load_libraries()
        with _explaining_settings():
            from nearkin.engine.cache import CACHE_FOLDER
            from nearkin.library.jobs import InProcessJob

        job = InProcessJob(job_type, parameters, destination.fields)

        def run(body: Body) -> Result:
            is_first = not any(CACHE_FOLDER.iterdir())
            with watching(job_type + " (the first run compiles)" * is_first) as watch:
                return job.run(body, watch)

        result = with_input(file, input_format, run)
    job.save_model()
    destination.deliver(result)
    sys.stdout.flush()
    os._exit(0)  # taking the compiler apart costs more than a small job does


@contextmanager
def _dying_on_interrupt() -> Iterator[None]:
    """Python's own handler waits for compiled code to return. Nothing is written yet, so nothing needs tidying."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def _explaining_settings() -> Iterator[None]:
    """Checking them first would import the Redis client, for nothing."""
    try:
        yield
    except (ValidationError, OSError):
        from nearkin.cli.environment import read_settings

        read_settings(needs_redis=False)
        raise
