"""A matcher as a saved model: what the engine learnt, and the fields that it compares."""

from typing import Any

import msgspec

from nearkin.analyses.base import Context
from nearkin.analyses.match.either_side import has_reference_headings
from nearkin.analyses.match.fields import ComparedField, compare_spellings
from nearkin.analyses.model import MATCHER, Model
from nearkin.documents.against import naming_other_side
from nearkin.engine.matching.matcher import Matcher
from nearkin.engine.stages import Broadcast, loaded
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


def refuse_matcher(name: str, about: dict[str, Any]) -> None:
    if about["kind"] == MATCHER:
        detail = f"{shown(name)} is a matcher, and predicts nothing. Give it as `matcher` to a match job or to `check`."
        raise Problem(Code.INVALID_PARAMETER, f"`model`: {detail}")


def saved_matcher(context: Context) -> tuple[list[ComparedField], Matcher]:
    """Gives the matcher that a job names, and its fields under the headings that each of the job's sides has."""
    assert context.model
    model = Broadcast(loaded, context.model).get()
    fields = fields_of(model.about)
    own = other = has_reference_headings(context.own.names(), fields, is_reference=False)
    if context.reference:
        with naming_other_side("the other side"):
            other = has_reference_headings(context.reference.names(), fields, is_reference=True)
    return [_for_sides(field, own, other) for field in fields], model.matcher


def fields_of(about: dict[str, Any]) -> list[ComparedField]:
    return msgspec.convert([[*ComparedField(**field)] for field in about["fields"]], list[ComparedField])


def _for_sides(field: ComparedField, *are_references: bool) -> ComparedField:
    """Takes, for the job's own side and for the other, whether it has the headings of the matcher's reference."""
    (own, own_notation), (other, other_notation) = map(field.side, are_references)
    return field._replace(own=own, other=other, own_notation=own_notation, other_notation=other_notation)
