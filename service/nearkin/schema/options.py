"""A schema's parameters as the options of a command or the inputs of a form, where every value is text."""

from typing import Any, NamedTuple

from nearkin.schema.jobs import JobParameters, TextJob


class Option(NamedTuple):
    name: str
    description: str
    kinds: tuple[str, ...]
    """JSON Schema's types, without null."""
    choices: tuple[str, ...]
    default: Any
    is_required: bool

    @property
    def is_choice(self) -> bool:
        return {"string", "boolean"}.issuperset(self.kinds) and bool(self.choices)

    @property
    def is_switch(self) -> bool:
        """Tells an option that can be turned on. One that takes a name or `false` cannot."""
        return "boolean" in self.kinds and ("string" not in self.kinds or self.is_choice)

    @property
    def shown_default(self) -> str:
        return str(self.default) if type(self.default) in (int, float, str) else ""


def options_of(job: type[JobParameters]) -> list[Option]:
    """The job type's own come first, and those that all types share last."""
    schema = job.model_json_schema()
    names = [name for name in schema["properties"] if name != "type"]
    inherited = {name for base in job.__bases__ for name in getattr(base, "model_fields", ())}
    names.sort(key=lambda name: (name in TextJob.model_fields, name in inherited))
    return [_option(name, schema["properties"][name], name in schema["required"]) for name in names]


def _option(name: str, schema: dict[str, Any], is_required: bool) -> Option:
    forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
    listed = [choice for form in forms for choice in form.get("enum", [form["const"]] if "const" in form else [])]
    choices = [choice for choice in listed if isinstance(choice, str)]
    kinds = tuple(dict.fromkeys(form.get("type", "object") for form in forms))
    if kinds == ("boolean",) and schema.get("default") is None:
        choices = ["true", "false"]  # a tick cannot say "automatic" too
    elif "boolean" in kinds and choices:
        choices = ["true", "false", *choices]
    return Option(name, schema.get("description", ""), kinds, tuple(choices), schema.get("default"), is_required)
