"""The commands. Each imports what it needs when it runs, so that `--help` stays quick."""

import gc
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from nearkin import __version__
from nearkin.cli import collections, jobs, models, operations
from nearkin.cli.errors import plain_errors, plain_usage_errors


class _Program(TyperGroup):
    """Builds a job type's command only when it is called."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and args[0] in self._name_job_types():
            from nearkin.cli.job_commands import job_command

            self.add_command(job_command(args[0]))
        return super().resolve_command(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        self._name_job_types()
        return super().list_commands(ctx)

    def _name_job_types(self) -> list[str]:
        gc.disable()  # what an import makes is there to stay, and need not be walked now or on leaving
        from nearkin.schema.job_types import JOB_TYPES

        gc.freeze()
        gc.enable()

        named = {name: TyperCommand(name, help=job.__doc__) for name, job in JOB_TYPES.items()}
        self.commands = {**named, **self.commands}
        return list(named)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with plain_usage_errors(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        with plain_usage_errors(ctx), plain_errors():
            super().invoke(ctx)
            sys.stdout.flush()  # while a full disk can still be reported


app = typer.Typer(
    cls=_Program, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"nearkin {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the neighbours, duplicates and clusters of documents, and match records.

    \b
      nearkin duplicates products.xlsx --table kept -o clean.xlsx
      nearkin match ours.csv --against theirs.csv -o matches.xlsx
      nearkin cluster answers.csv -o report.html
      nearkin serve --demo

    Settings are NEARKIN_* environment variables.
    """


operations.add_commands(app)
app.add_typer(jobs.app, name="jobs")
app.add_typer(collections.app, name="collections")
app.add_typer(models.app, name="models")
