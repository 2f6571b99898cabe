"""Immediate lookups on a collection, and their answers."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from nearkin.schema.base import FieldName, FieldNames, Name, Parameters
from nearkin.schema.documents import Grouping
from nearkin.schema.filters import Filter, as_time
from nearkin.schema.similarity import VERIFY

MOST_QUERIES, MOST_HITS = 10_000, 1_000_000
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdwy])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365.25 * 86400}

Id = str | int
Text = Annotated[str, Field(max_length=10_000_000)]


def _seconds(duration: str) -> float:
    parts = _DURATION.fullmatch(duration)
    return float(parts[1]) * _UNIT_SECONDS[parts[2]] if parts else 0


def _check_duration(duration: str) -> str:
    if _seconds(duration) < 1e-3:
        raise ValueError('Should be a number above 0 and one of the units s, m, h, d, w and y, as in "7d"')
    return duration


def _check_origin(origin: str | float) -> str | float:
    if isinstance(origin, str) and as_time(origin) is None:
        raise ValueError("Should be an ISO date or time, or seconds since 1970")
    return origin


class Decay(Parameters):
    field: FieldName = Field(description="Holds an ISO date or time, or seconds since 1970.")
    half_life: Annotated[str, AfterValidator(_check_duration)]
    origin: Annotated[str | float, AfterValidator(_check_origin)] | None = Field(None, description="By default, now.")

    @property
    def half_life_seconds(self) -> float:
        return _seconds(self.half_life)


class Example(Parameters):
    id: Id | None = None
    text: Text | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.id is None) == (self.text is None):
            raise ValueError("Give either `id` or `text`")
        return self


class Lookup(Parameters):
    k: int = Field(10, ge=1)
    filter: Filter | None = None
    explain: bool = Field(False, description="Adds `terms`: each term's share of the score.")
    fields: FieldNames | None = Field(None, description="The documents' own fields to add, or `*` for all.")


class SimilarQuery(Lookup):
    id: Id | None = None
    text: Text | None = None
    like: list[Example] | None = Field(None, min_length=1, max_length=1000)
    unlike: list[Example] | None = Field(None, max_length=1000)
    min_score: float = Field(0.0, ge=0, le=1)
    diversity: float | None = Field(None, ge=0, le=1, description="Maximal marginal relevance.")
    collapse: float | None = Field(
        None, gt=0, le=1, description="Drops results this close to the query or a better one."
    )
    decay: Decay | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.id is not None) + (self.text is not None) + (self.like is not None) != 1:
            raise ValueError("Give exactly one of `id`, `text` and `like`")
        return self

    def examples(self) -> "tuple[list[Example | SimilarQuery], int]":
        """Each has an `id` or a `text`. So many of the first ones are liked."""
        liked: list[Example | SimilarQuery] = [*self.like] if self.like else [self]
        return [*liked, *(self.unlike or [])], len(liked)


class SearchQuery(Lookup):
    query: Text


class Hit(BaseModel):
    id: Id
    score: float
    rank_score: float | None = Field(None, description="With `decay` or `diversity`: what the order goes by.")
    terms: dict[str, float] | None = None
    document: dict[str, Any] | None = None


class Hits(BaseModel):
    results: list[Hit]


class CheckOptions(Grouping):
    threshold: float = Field(0.9, gt=0, le=1)
    verify: bool | None = VERIFY
    add: bool = Field(False, description="Stores the documents that are no duplicates.")
    k: int = Field(0, ge=0, description="Adds `similar`: so many of the closest documents, whatever their scores.")
    matcher: Name | None = Field(None, description="One that a match job saved. It decides in place of `threshold`.")
    min_probability: float = Field(0.5, gt=0, le=1, description="With `matcher`: the probability that makes a match.")

    @model_validator(mode="after")
    def _check_way(self) -> Self:
        given = [name for name in type(self).model_fields if name in self.model_fields_set]
        if not self.matcher and "min_probability" in given:
            raise ValueError("`min_probability` needs a `matcher`. Without one, give `threshold`")
        for name in given if self.matcher else []:
            if name in ("threshold", "verify", "text_fields") and getattr(self, name) is not None:
                detail = "It compares its own fields, and decides by `min_probability`"
                raise ValueError(f"`{name}` does not apply with a `matcher`. {detail}")
        return self


class Conflict(BaseModel):
    a: Id = Field(description="The document that was checked.")
    b: Id
    score: float
    reason: Literal["number", "negation", "order", "content"]
    a_text: str
    b_text: str


class _Reasons(BaseModel):
    probability: float | None = Field(None, description="Only with `matcher`.")
    evidence: dict[str, float] | None = Field(None, description="With `matcher`: each field's bits for or against.")


class Close(_Reasons):
    id: Id
    score: float


class CheckedRow(_Reasons):
    id: Id
    duplicate_of: Id | None
    score: float | None
    conflicts: list[Conflict] | None = Field(None, description="Only where there are some. The closest comes first.")
    disagreements: list[str] | None = Field(None, description="Fields that were not compared, in which it differs.")
    similar: list[Close] | None = Field(None, description="Only with `k`.")


class Checked(BaseModel):
    rows: list[CheckedRow]
