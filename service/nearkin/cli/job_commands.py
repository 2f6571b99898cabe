"""One command for each job type, with options that follow from its schema."""

import json
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from nearkin.cli import arguments as shared
from nearkin.cli.inputs import with_input
from nearkin.cli.job_options import (
    as_scalar,
    flag_of,
    hidden_parameter,
    is_scalar,
    is_switch_with_value,
    job_parameters,
    parameter_of,
    vectorizer_parameter,
    with_value,
)
from nearkin.cli.outputs import Destination
from nearkin.cli.terminal import say, show_record, watching
from nearkin.errors import CannotRun
from nearkin.interface.answers import answers_of
from nearkin.interface.encoding import given
from nearkin.schema.job_types import JOB_TYPES
from nearkin.schema.options import Option, options_of
from nearkin.schema.similarity import ComparingJob
from nearkin.schema.vectorizer import Vectorizer

_AGAINST_FILE = {f"against_{name}": f"As --{name}, for the --against file." for name in ("sheet", "encoding")}


def job_command(job_type: str) -> Any:
    options = options_of(JOB_TYPES[job_type])
    switches = [option for option in options if is_switch_with_value(option)]
    if issubclass(JOB_TYPES[job_type], ComparingJob):
        options += [Option(name, help, ("string",), (), None, False) for name, help in _AGAINST_FILE.items()]
    has_vectorizer = JOB_TYPES[job_type].reads_text

    class Command(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            pairs = zip(args, [*args[1:], ""], strict=False)
            return super().parse_args(ctx, [with_value(word, after, switches) for word, after in pairs])

    def command(**values: Any) -> None:
        _run(job_type, **values)

    file, *general = list(signature(_run).parameters.values())[1:-1]
    parameters = [file, *map(parameter_of, options), *general]
    if has_vectorizer:
        parameters += map(vectorizer_parameter, Vectorizer.model_fields)
    else:  # the job then says what to use instead
        parameters += [hidden_parameter(name) for name in ("vectorizer", "text_fields", "against_text_fields")]
    parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}

    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    epilog = (
        "Each key of --vectorizer is an option too, as in --stem --stop-words english --ngram-range 1,2. "
        f"The keys are {', '.join(Vectorizer.model_fields)}."
    )
    description = f"{JOB_TYPES[job_type].__doc__}\n\nRuns in this process, or on the service at --url."
    app.command(job_type, cls=Command, help=description, epilog=epilog if has_vectorizer else None)(command)
    return typer.main.get_command(app)


def _run(
    job_type: str,
    file: shared.File = None,
    output: shared.Outputs = None,
    table: shared.TableName = None,
    fields: shared.Fields = None,
    where: shared.Where = None,
    format: shared.OutputFormat = None,
    breakdown: shared.Breakdown = None,
    input_format: shared.InputFormat = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = None,
    url: shared.Url = None,
    detach: Annotated[bool, typer.Option("--detach", help="With --url: submits the job, and does not wait.")] = False,
    **values: Any,
) -> None:
    sheets = values.pop("answers", None) or []
    parameters = job_parameters(values) | given({"sheet": sheet, "encoding": encoding})
    stored = [name for name in ("collection", "from_job") if name in parameters]
    destination = Destination(output or [], format, table, fields, breakdown, shared.where_option(where))
    for_service = stored + ["webhook"] * ("webhook" in parameters) + ["detach"] * detach
    if for_service and not url:
        raise CannotRun(f"{flag_of(for_service[0])} needs a service. Add --url.")
    if stored and (file or input_format):
        raise CannotRun(f"Give either a FILE or {flag_of(stored[0])}, and not both.")
    if detach and destination != Destination([]):
        raise CannotRun("--detach gives no results. Read them later with `nearkin jobs results ID`.")
    destination.check([None if stored else file or "-", parameters.get("against"), *sheets])
    destination.check_for(JOB_TYPES[job_type])
    if sheets:
        parameters["answers"] = json.dumps([answer for sheet in sheets for answer in _answers_in(sheet)])

    if not url:
        from nearkin.cli.this_process import run_and_exit

        run_and_exit(job_type, parameters, file, input_format, destination)

    if stored:  # with no file to send, the parameters go as JSON, in which a number is no text
        scalars = {option.name for option in options_of(JOB_TYPES[job_type]) if is_scalar(option)}
        parameters |= {name: as_scalar(text) for name, text in parameters.items() if name in scalars}
    with shared.connected(url) as client:

        def run(body: Any) -> Any:
            with watching(job_type) as watch:
                return client.run(job_type, body, wait=not detach, progress=watch or False, **parameters)

        job = run(None) if stored else with_input(file, input_format, run)
        if detach:
            show_record({"id": job.id, "type": job.type, "status": job.status})
        else:
            destination.deliver(job)


def _answers_in(sheet: str) -> list[dict[str, Any]]:
    if not (answers := answers_of(sheet)):
        say(f"nearkin: warning: {sheet} has no answers. Write yes or no under `match`, and save it.")
    return answers
