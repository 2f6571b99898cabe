"""A matcher as a saved model: what the engine learnt, and the fields that it compares."""

from typing import Any

import msgspec

from nearkin.analyses.match.fields import ComparedField, compare_spellings
from nearkin.analyses.model import MATCHER, Model
from nearkin.engine.matching.linkage import Matcher
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.matching import MatchJob

MATCHER_FORMAT = 1
"""Rises whenever the engine would read a matcher's terms or arrays otherwise, or spell a field's values otherwise."""


def as_model(job: MatchJob, fields: list[ComparedField], matcher: Matcher) -> Model:
    about = {
        "kind": MATCHER,
        "format": MATCHER_FORMAT,
        "lists": 2 if job.matches_against() else 1,
        "compare": compare_spellings(fields),
        "fields": msgspec.to_builtins([field._asdict() for field in fields]),
        "within": job.within,
    }
    return Model.of_terms(about, matcher.terms, matcher.arrays)


def require_matcher(name: str, about: dict[str, Any]) -> None:
    if about["kind"] != MATCHER:
        detail = f"{shown(name)} is a model for `predict`. Save a matcher with `model` in a match job."
        raise Problem(Code.INVALID_PARAMETER, f"`matcher`: {detail}")
    if about["format"] != MATCHER_FORMAT:
        detail = f"{shown(name)} is from a release that matches in another way. Run its match job again."
        raise Problem(Code.CONFLICT, f"`matcher`: {detail}")


def fields_of(about: dict[str, Any]) -> list[ComparedField]:
    return msgspec.convert([ComparedField(**field) for field in about["fields"]], list[ComparedField])
