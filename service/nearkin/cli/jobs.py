"""`nearkin jobs`."""

from itertools import islice
from typing import Annotated

import typer

from nearkin.cli.arguments import (
    Breakdown,
    Fields,
    OutputFormat,
    Outputs,
    TableName,
    Url,
    Where,
    connected,
    where_option,
)
from nearkin.cli.terminal import show_record, show_rows, watching

app = typer.Typer(help="List, read, cancel and delete a service's jobs.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID")]


@app.command("list")
def list_jobs(
    status: Annotated[str | None, typer.Option(help="queued, running, succeeded, failed or canceled.")] = None,
    type: str | None = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    url: Url = None,
) -> None:
    """List jobs, newest first."""
    jobs = islice(connected(url).jobs(status=status, type=type), limit)
    show_rows((job.info for job in jobs), ["id", "type", "status", "progress", "created_at"])


@app.command()
def show(id: Id, url: Url = None) -> None:
    """Show a job's status, parameters and summary."""
    show_record(connected(url).job(id).info)


@app.command()
def results(
    id: Id,
    output: Outputs = None,
    table: TableName = None,
    fields: Fields = None,
    where: Where = None,
    format: OutputFormat = None,
    breakdown: Breakdown = None,
    url: Url = None,
) -> None:
    """Wait for a job, and give its results."""
    from nearkin.cli.outputs import Destination

    destination = Destination(output or [], format, table, fields, breakdown, where_option(where))
    destination.check([])
    job = connected(url).job(id)
    with watching("waiting") as watch:
        job.wait(progress=watch or False)
    destination.deliver(job)


@app.command()
def cancel(id: Id, url: Url = None) -> None:
    """Stop a job."""
    show_rows([connected(url).job(id).cancel().info], ["id", "type", "status"])


@app.command()
def delete(id: Id, url: Url = None) -> None:
    """Remove a job with its documents and results."""
    connected(url).job(id).delete()
