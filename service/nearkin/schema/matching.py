"""The parameters of the job that matches records."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, model_validator
from pydantic.json_schema import SkipJsonSchema

from nearkin.schema.answers import MOST_ANSWERS, Answer
from nearkin.schema.base import FieldNames, JsonText, Name
from nearkin.schema.jobs import ROWS, ModelName
from nearkin.schema.similarity import Against, ComparingJob
from nearkin.schema.tables import ResultTable

_FOR_TEXT_ALONE = {
    "vectorizer": "`match` learns how to compare each field, and takes none. Leave it out, or use `duplicates`",
    "text_fields": "`match` compares whole records. Choose their fields with `compare`",
    "against_text_fields": "`match` compares whole records. Pair the sides' fields with `compare`, as in title=name",
}


class MatchJob(ComparingJob):
    """Which records stand for the same thing, in one list or against another."""

    type: Literal["match"]
    against: Against | None = Field(None, description="Matches with the records of this collection.")
    compare: FieldNames | None = Field(
        None,
        description="The fields to compare, with `title=name` where the sides call one differently. "
        "By default all but the id, paired by name or else by content.",
    )
    one_to_one: bool | Literal["auto"] | None = Field(
        None, description="With `against`: whether a record has at most one match. By default `auto`."
    )
    min_probability: float = Field(0.5, gt=0, le=1, description="The probability from which a pair is a match.")
    answers: Annotated[list[Answer], Field(max_length=MOST_ANSWERS), JsonText] | None = Field(
        None, description='Known pairs, which are obeyed and learnt from: [{"a": ID, "b": ID, "match": true}].'
    )
    model: Name | None = Field(None, description="Saves the matcher under this name.")
    overwrite: bool = Field(False, description="Replaces a saved model of that name.")
    matcher: Name | None = Field(None, description="Decides with this saved matcher, and learns none.")

    # Whatever reads documents takes a FieldChoice, which has this. It is refused here, and no description shows it.
    text_fields: SkipJsonSchema[None] = Field(None, exclude=True)

    reads_text = False
    tables = (
        ROWS._replace(is_side_by_side=True),
        ResultTable("pairs", "Matching pairs", is_telling=True, is_side_by_side=True),
        ResultTable("review", "Pairs to review", is_to_answer=True),
        ResultTable("kept", "Without duplicates", is_documents=True),
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_text_options(cls, values: Any) -> Any:
        for name, advice in _FOR_TEXT_ALONE.items():
            if isinstance(values, dict) and values.get(name) is not None:
                raise ValueError(f"`{name}`: {advice}")
        return values

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        if self.one_to_one is not None and not self.against:
            raise ValueError("`one_to_one`: It goes with `against`. In one list, an entity may have many records")
        if self.overwrite and not self.model:
            raise ValueError("`overwrite`: It goes with `model`. Give that too, or leave it out")
        if self.matcher and self.compare:
            raise ValueError("`compare`: A `matcher` brings its own fields. Leave one of them out")
        if self.matcher and self.model:
            raise ValueError("`model`: A job with a `matcher` learns none that it could save. Leave one of them out")
        return self

    @field_serializer("one_to_one")
    def _settled(self, one_to_one: bool | str | None) -> bool | str | None:
        return "auto" if one_to_one is None and self.against else one_to_one

    def field_names(self) -> tuple[str, ...]:
        """A repeated heading is numbered, as in phone_5. If both are compared, that repetition is no ambiguity."""
        names = [name for spelling in self.compare or [] for name in re.split("[=+]", spelling) if name.strip()]
        repeated = {found[1] for name in names if (found := re.fullmatch(r"(.*)_\d+", name))}
        return (*super().field_names(), *(name for name in names if name not in repeated))

    def effort(self) -> int:
        return 10

    def reads_model(self) -> str | None:
        return self.matcher

    def saves_model(self) -> ModelName | None:
        return ModelName(self.model, self.overwrite) if self.model else None


def shown_fields(summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Lists the fields by which a person knows a match's records: any ids that it did not use, and what it compared."""
    ids = [summary["likely_ids"]] if "likely_ids" in summary else []
    return [*ids, *summary["fields"]]
