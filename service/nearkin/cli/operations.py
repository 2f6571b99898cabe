"""The commands that run the service. Each imports what it needs when it runs, so that `--help` stays quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearkin.errors import CannotRun
from nearkin.startup import importing_quickly

if TYPE_CHECKING:
    from nearkin.settings import Settings

Host = Annotated[str, typer.Option(help="The address to listen on. Beyond loopback, a key must be set.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
DataDir = Annotated[
    Path | None, typer.Option(help="Where documents and jobs are kept.  [default: your user data folder]")
]


def add_commands(app: typer.Typer) -> None:
    for command in (serve, api, worker, backup, restore):
        app.command()(command)
    app.command("compile")(compile_kernels)


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = None,
    demo: Annotated[bool, typer.Option("--demo", help="Also run a sample and show what it found.")] = False,
) -> None:
    """Run the whole service on this machine.

    Starts the API, a worker and, unless NEARKIN_REDIS_URL is set, a Redis-protocol server.
    """
    settings = _service_settings(needs_redis=False)

    from nearkin.local.serve import run_service

    run_service(settings, host, port, data_dir, demo=demo)


def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone, against NEARKIN_REDIS_URL."""
    from nearkin.local.address import require_free_port, require_key_beyond_loopback
    from nearkin.local.redis_check import check_redis

    settings = _service_settings(needs_redis=True)
    require_key_beyond_loopback(settings, host)
    require_free_port(host, port)
    check_redis(settings, wait=False)  # while Redis is away, the API answers 503

    from nearkin.api.server import run_api

    run_api(settings, host, port)


def worker(
    concurrency: Annotated[int, typer.Option(min=1, help="How many jobs run at once.")] = 2,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Threads for each job.  [default: the usable cores]")
    ] = None,
) -> None:
    """Run a worker alone, against NEARKIN_REDIS_URL."""
    from nearkin.local.redis_check import check_redis
    from nearkin.settings import usable_cores

    settings = _service_settings(needs_redis=True)
    check_redis(settings, wait=True)

    with importing_quickly():
        from nearkin_workers.server import run_worker

    run_worker(settings, concurrency, threads or usable_cores())


def compile_kernels() -> None:
    """Compile every kernel now, so that no later start waits for that."""
    from nearkin.cli.environment import read_settings

    read_settings(needs_redis=False)
    with importing_quickly():
        from nearkin.analyses.warm_up import warm_up
        from nearkin.live.warm_up import warm_up_lookups

    warm_up()
    warm_up_lookups()


def backup(file: Path, data_dir: DataDir = None) -> None:
    """Copy every collection, model and job into FILE. The service may be running."""
    settings = _service_settings(needs_redis=False)
    with importing_quickly():
        from nearkin.local.backups import write_backup

    typer.echo(f"Saved {write_backup(settings, data_dir, file)}.")


def restore(file: Path, data_dir: DataDir = None) -> None:
    """Load a backup into an empty store."""
    settings = _service_settings(needs_redis=False)
    with importing_quickly():
        from nearkin.local.backups import restore_backup

    typer.echo(f"Restored {restore_backup(settings, data_dir, file)}.")


def _service_settings(*, needs_redis: bool) -> "Settings":
    """Reads the settings for a command that runs the service or opens its store, and starts the logs."""
    from nearkin.cli.environment import read_settings
    from nearkin.logs import start_logging

    if sys.platform == "win32":
        raise CannotRun("The service runs on Linux and macOS. On Windows, run this command in WSL or Docker.")
    settings = read_settings(needs_redis=needs_redis)
    start_logging(settings)
    return settings
