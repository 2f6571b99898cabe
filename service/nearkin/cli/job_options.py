"""Makes a command's options of a job's parameters, and parameters of what was typed."""

import json
from contextlib import suppress
from inspect import Parameter
from typing import Annotated, Any

import typer

from nearkin.cli import arguments as shared
from nearkin.errors import CannotRun
from nearkin.interface.encoding import given
from nearkin.schema.options import Option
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
_VECTORIZER = "vectorizer_"


def job_parameters(values: dict[str, Any]) -> dict[str, str]:
    """As a query string carries them, so that this process and the service read the very same."""
    chosen = given(values)
    keys = {name.removeprefix(_VECTORIZER): chosen.pop(name) for name in list(chosen) if name.startswith(_VECTORIZER)}
    if keys:
        others = shared.json_option("vectorizer", chosen.get("vectorizer", "{}"))
        if not isinstance(others, dict):
            raise CannotRun("--vectorizer should be a JSON object.")
        chosen["vectorizer"] = json.dumps(others | {name: _typed(value) for name, value in keys.items()})
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in chosen.items()}


def _typed(value: str | bool) -> Any:
    """2 is a number, 1,2 and a,b are lists, and english is a string."""
    if isinstance(value, bool):
        return value
    for spelling in (value, f"[{value}]"):
        with suppress(ValueError, RecursionError):
            return json.loads(spelling)
    return [word for word in value.split(",") if word] if "," in value else value


def is_scalar(option: Option) -> bool:
    return option.is_switch or not {"integer", "number"}.isdisjoint(option.kinds)


def as_scalar(text: str) -> Any:
    for read in (int, float):
        with suppress(ValueError):
            return read(text)
    return {"true": True, "false": False}.get(text, text)


def is_switch_with_value(option: Option) -> bool:
    """Tells a switch that may also take JSON, such as --tune, which typer has no form for."""
    return option.is_switch and len(option.kinds) > 1


def with_value(word: str, after: str, switches: list[Option]) -> str:
    """Writes out the value of such a switch that stands alone, or has `no-` before its name."""
    for switch in switches:
        has_value = after.lstrip().startswith(("{", "[")) or after in ("true", "false", *switch.choices)
        if word == flag_of(switch.name) and not has_value:
            return f"{word}=true"
        if word == flag_of(f"no_{switch.name}"):
            return f"{flag_of(switch.name)}=false"
    return word


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _switch(name: str) -> str:
    return f"{flag_of(name)}/{flag_of('no_' + name)}"


def parameter_of(option: Option) -> Parameter:
    default = option.shown_default and f"[default: {option.shown_default}]"
    help = " ".join(filter(None, [option.description, _LOCAL_MEANINGS.get(option.name), default]))
    if option.kinds == ("boolean",):
        flag = flag_of(option.name) if option.default is False else _switch(option.name)
        annotation: Any = Annotated[bool | None, typer.Option(flag, help=help, show_default=False)]
    elif option.name == "answers":
        annotation = Annotated[list[str] | None, typer.Option(flag_of(option.name), metavar="FILE|JSON", help=help)]
    else:
        forms = [
            _PLACEHOLDERS[kind]
            for kind in option.kinds
            if kind != "string" or not option.choices
            if kind in _PLACEHOLDERS
        ]
        metavar = "|".join([*forms, *option.choices])
        if is_switch_with_value(option):
            metavar = f"[{metavar if option.is_choice else 'JSON'}]"
        annotation = Annotated[str | None, typer.Option(flag_of(option.name), metavar=metavar, help=help)]
    default_value = Parameter.empty if option.is_required else None
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default_value, annotation=annotation)


def hidden_parameter(name: str) -> Parameter:
    annotation: Any = Annotated[str | None, typer.Option(flag_of(name), hidden=True)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def vectorizer_parameter(name: str) -> Parameter:
    parameter = hidden_parameter(name).replace(name=_VECTORIZER + name)
    if Vectorizer.model_fields[name].annotation is not bool:
        return parameter
    return parameter.replace(annotation=Annotated[bool | None, typer.Option(_switch(name), hidden=True)])
