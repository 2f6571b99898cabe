"""One command for each job type, with options that follow from its schema."""

import json
from contextlib import suppress
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from nearkin.cli import arguments as shared
from nearkin.cli.inputs import with_input
from nearkin.cli.outputs import Destination
from nearkin.cli.terminal import say, show_record, watching
from nearkin.errors import CannotRun
from nearkin.interface.answers import answers_of
from nearkin.schema.job_types import JOB_TYPES
from nearkin.schema.options import Option, options_of
from nearkin.schema.similarity import ComparingJob
from nearkin.schema.vectorizer import Vectorizer

_PLACEHOLDERS = {"integer": "N", "number": "X", "array": "A,B", "object": "JSON", "string": "NAME"}
_LOCAL_MEANINGS = {
    "against": "Where there is no such collection, or no --url, it is a file.",
    "model": "Without --url: a name, or the path of a .nearkin file.",
    "matcher": "Without --url: a name, or the path of a .nearkin file.",
    "answers": "Or a sheet from --table review, with yes or no under `match`. May be repeated.",
    "collection": "Needs --url.",
    "from_job": "Needs --url.",
    "webhook": "Needs --url.",
    "vectorizer": "How text becomes a vector. See below.",
}
_AGAINST_FILE = {f"against_{name}": f"As --{name}, for the --against file." for name in ("sheet", "encoding")}
_VECTORIZER = "vectorizer_"


def job_command(job_type: str) -> Any:
    options = options_of(JOB_TYPES[job_type])
    switches = [option for option in options if _is_switch_with_value(option)]
    if issubclass(JOB_TYPES[job_type], ComparingJob):
        options += [Option(name, help, ("string",), (), None, False) for name, help in _AGAINST_FILE.items()]
    has_vectorizer = JOB_TYPES[job_type].reads_text

    class Command(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            pairs = zip(args, [*args[1:], ""], strict=False)
            return super().parse_args(ctx, [_with_value(word, after, switches) for word, after in pairs])

    def command(**values: Any) -> None:
        _run(job_type, **values)

    file, *general = list(signature(_run).parameters.values())[1:-1]
    parameters = [file, *map(_parameter, options), *general]
    if has_vectorizer:
        parameters += map(_vectorizer_parameter, Vectorizer.model_fields)
    else:  # the job then says what to use instead
        parameters += [_hidden_parameter(name) for name in ("vectorizer", "text_fields", "against_text_fields")]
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
    parameters = _job_parameters(values) | _given({"sheet": sheet, "encoding": encoding})
    stored = [name for name in ("collection", "from_job") if name in parameters]
    destination = Destination(output or [], format, table, fields, breakdown, shared.where_option(where))
    for_service = stored + ["webhook"] * ("webhook" in parameters) + ["detach"] * detach
    if for_service and not url:
        raise CannotRun(f"{_flag(for_service[0])} needs a service. Add --url.")
    if stored and (file or input_format):
        raise CannotRun(f"Give either a FILE or {_flag(stored[0])}, and not both.")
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
        scalars = {option.name for option in options_of(JOB_TYPES[job_type]) if _is_scalar(option)}
        parameters |= {name: _scalar(text) for name, text in parameters.items() if name in scalars}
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


def _job_parameters(values: dict[str, Any]) -> dict[str, str]:
    """As a query string carries them, so that this process and the service read the very same."""
    given = _given(values)
    keys = {name.removeprefix(_VECTORIZER): given.pop(name) for name in list(given) if name.startswith(_VECTORIZER)}
    if keys:
        others = shared.json_option("vectorizer", given.get("vectorizer", "{}"))
        if not isinstance(others, dict):
            raise CannotRun("--vectorizer should be a JSON object.")
        given["vectorizer"] = json.dumps(others | {name: _typed(value) for name, value in keys.items()})
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _typed(value: str | bool) -> Any:
    """2 is a number, 1,2 and a,b are lists, and english is a string."""
    if isinstance(value, bool):
        return value
    for spelling in (value, f"[{value}]"):
        with suppress(ValueError, RecursionError):
            return json.loads(spelling)
    return [word for word in value.split(",") if word] if "," in value else value


def _is_scalar(option: Option) -> bool:
    return option.is_switch or not {"integer", "number"}.isdisjoint(option.kinds)


def _scalar(text: str) -> Any:
    for read in (int, float):
        with suppress(ValueError):
            return read(text)
    return {"true": True, "false": False}.get(text, text)


def _is_switch_with_value(option: Option) -> bool:
    """Tells a switch that may also take JSON, such as --tune, which typer has no form for."""
    return option.is_switch and len(option.kinds) > 1


def _with_value(word: str, after: str, switches: list[Option]) -> str:
    """Writes out the value of such a switch that stands alone, or has `no-` before its name."""
    for switch in switches:
        has_value = after.lstrip().startswith(("{", "[")) or after in ("true", "false", *switch.choices)
        if word == _flag(switch.name) and not has_value:
            return f"{word}=true"
        if word == _flag(f"no_{switch.name}"):
            return f"{_flag(switch.name)}=false"
    return word


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _switch(name: str) -> str:
    return f"{_flag(name)}/{_flag('no_' + name)}"


def _parameter(option: Option) -> Parameter:
    default = option.shown_default and f"[default: {option.shown_default}]"
    help = " ".join(filter(None, [option.description, _LOCAL_MEANINGS.get(option.name), default]))
    if option.kinds == ("boolean",):
        flag = _flag(option.name) if option.default is False else _switch(option.name)
        annotation: Any = Annotated[bool | None, typer.Option(flag, help=help, show_default=False)]
    elif option.name == "answers":
        annotation = Annotated[list[str] | None, typer.Option(_flag(option.name), metavar="FILE|JSON", help=help)]
    else:
        forms = [
            _PLACEHOLDERS[kind]
            for kind in option.kinds
            if kind != "string" or not option.choices
            if kind in _PLACEHOLDERS
        ]
        metavar = "|".join([*forms, *option.choices])
        if _is_switch_with_value(option):
            metavar = f"[{metavar if option.is_choice else 'JSON'}]"
        annotation = Annotated[str | None, typer.Option(_flag(option.name), metavar=metavar, help=help)]
    default_value = Parameter.empty if option.is_required else None
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default_value, annotation=annotation)


def _hidden_parameter(name: str) -> Parameter:
    annotation: Any = Annotated[str | None, typer.Option(_flag(name), hidden=True)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _vectorizer_parameter(name: str) -> Parameter:
    parameter = _hidden_parameter(name).replace(name=_VECTORIZER + name)
    if Vectorizer.model_fields[name].annotation is not bool:
        return parameter
    return parameter.replace(annotation=Annotated[bool | None, typer.Option(_switch(name), hidden=True)])
