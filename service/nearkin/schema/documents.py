"""Which of a document's fields hold its id and its text, and how a file is read."""

import re
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field

from nearkin.schema.base import FieldName, FieldNames, Parameters
from nearkin.schema.errors import Code, Problem
from nearkin.schema.filters import NamedField

ALL_TEXT = "*"
"""Among `text_fields`, this stands for every other column of text."""
MOST_TEXT_FIELDS = 1000
_WEIGHTED = re.compile(r"(.+)\^([0-9.]+)", re.DOTALL)


class TextField(NamedTuple):
    name: str
    weight: float = 1.0

    @classmethod
    def parse(cls, spelling: str) -> "TextField":
        weighted = _WEIGHTED.fullmatch(spelling)
        return cls(weighted[1], float(weighted[2])) if weighted else cls(spelling)

    @classmethod
    def parse_all(cls, spellings: list[str] | None) -> "list[TextField]":
        return [cls.parse(spelling) for spelling in spellings or ["text"]]

    @staticmethod
    def spelling_of(name: str) -> str:
        """How to name a column, even one whose heading reads as a weight or as `*`."""
        return f"{name}^1" if name == ALL_TEXT or _WEIGHTED.fullmatch(name) else name


def _check_text_fields(spellings: list[str]) -> list[str]:
    fields = [TextField.parse(spelling) for spelling in spellings]
    if not all(1 <= field.weight <= 1000 for field in fields):
        raise ValueError("A weight should be from 1 to 1000. To play one field down, raise the others")
    if len({field.name for field in fields}) < len(fields):
        raise ValueError("A field is named twice. To count its words twice, write name^2")
    return spellings


TextFields = Annotated[FieldNames, AfterValidator(_check_text_fields)]
IdField = Annotated[FieldName | Literal[False], BeforeValidator(lambda value: False if value == "false" else value)]


class FieldChoice(Parameters):
    id_field: IdField | None = Field(None, description="By default `id`, in any letter case. `false` numbers the rows.")
    text_fields: TextFields | None = Field(
        None,
        description="By default `text`, or else the columns of free text and names. `*` is every column of text. "
        "`title^2` counts a field twice.",
    )

    reads_text: ClassVar[bool] = True
    """False where whole records are compared, which need no text."""

    @property
    def id_name(self) -> str:
        """The field that holds the ids, or "" where the rows are numbered."""
        return "id" if self.id_field is None else self.id_field or ""

    def has_weights(self) -> bool:
        return any(map(_WEIGHTED.fullmatch, self.text_fields or []))

    def among(self, names: list[str]) -> Self:
        """Where the documents have a field such as `Area m^2`, that spelling is its name, and has no weight in it."""
        if not self.has_weights():
            return self
        folded = {name.strip().casefold() for name in names}
        spellings = [
            TextField.spelling_of(each) if each != ALL_TEXT and each.strip().casefold() in folded else each
            for each in self.text_fields or []
        ]
        return self.model_copy(update={"text_fields": spellings})

    def other_fields(self) -> dict[str, str]:
        """By parameter: fields that some document must have, and that are not its text."""
        return {}

    def named_fields(self) -> list[NamedField]:
        texts = [TextField.parse(spelling).name for spelling in self.text_fields or [] if spelling != ALL_TEXT]
        named = [NamedField("text_fields", name) for name in texts]
        named += [NamedField("id_field", self.id_field)] if self.id_field else []
        return named + [NamedField(option.partition(".")[0], name) for option, name in self.other_fields().items()]

    def field_names(self) -> tuple[str, ...]:
        """Those by which a table's header is recognised."""
        weighted = filter(_WEIGHTED.fullmatch, self.text_fields or [])
        return (*(named.name for named in self.named_fields() if named.option != "filter"), *weighted)


class Grouping(FieldChoice):
    within: FieldNames | None = Field(None, description="Fields that must be equal for two documents to match.")

    def other_fields(self) -> dict[str, str]:
        return {f"within.{place}": name for place, name in enumerate(self.within or [])}


class RecordChoice(Grouping):
    """Reads whole records, which need no text field."""

    reads_text = False


class FileOptions(Parameters):
    encoding: str | None = Field(None, description="Of a text file that is not UTF-8 and has no byte-order mark.")
    sheet: str | None = Field(None, description="Of a workbook. By default the first.")


class AgainstFileOptions(Parameters):
    against_encoding: str | None = Field(None, description="As `encoding`, for the file that is sent as `against`.")
    against_sheet: str | None = Field(None, description="As `sheet`, for the file that is sent as `against`.")

    @classmethod
    def take_from(cls, options: dict[str, str], has_file: bool) -> FileOptions:
        """Removes these from a request's options, and gives them as that file's own."""
        given = {name: options.pop(name) for name in cls.model_fields if name in options}
        if given and not has_file:
            detail = "It goes with a file as `against`. Give that too, or leave it out."
            raise Problem(Code.INVALID_PARAMETER, f"`{next(iter(given))}`: {detail}")
        return FileOptions.parse({name.removeprefix("against_"): value for name, value in given.items()})
