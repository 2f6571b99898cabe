"""The fields that a match compares, and their values in the spelling that the engine takes."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded
from nearkin.documents.field_columns import as_texts
from nearkin.documents.fields import key_for
from nearkin.documents.table import Documents
from nearkin.engine.matching.lists import Kind
from nearkin.engine.stages import task
from nearkin.engine.team import Team
from nearkin.formats.json_text import TEXT
from nearkin.schema.errors import Code, Problem
from nearkin.schema.matching import MatchJob


class ComparedField(NamedTuple):
    name: str
    own: tuple[str, ...]
    other: tuple[str, ...]
    kind: Kind


def choose_fields(context: Context, job: MatchJob) -> list[ComparedField]:
    own, other = (list(dict.fromkeys(sum(side.map(_names), []))) for side in (context.own, context.searched))
    if job.compare:
        pairs = [(each.partition("=")[0], each.rpartition("=")[2]) for each in job.compare]
    else:
        taken = [job.id_name, *(job.within or [])]
        pairs = [(name, key) for name in own if not key_for(name, taken) and (key := key_for(name, other))]
    if not pairs:
        raise Problem(Code.AMBIGUOUS_FIELDS, "No columns pair. Choose with `compare`.")
    return [ComparedField(ours, (ours,), (theirs,), Kind.NAME) for ours, theirs in pairs]


def compare_spellings(fields: list[ComparedField]) -> list[str]:
    return ["=".join(dict.fromkeys(["+".join(field.own), "+".join(field.other)])) for field in fields]


def canonical_columns(documents: Documents, fields: list[ComparedField], is_reference: bool) -> list[pa.Array]:
    texts = [as_texts(documents.column((field.other if is_reference else field.own)[0])) for field in fields]
    return [pc.if_else(pc.equal(each, ""), pa.scalar(None, TEXT), each) for each in texts]


def read_lists(context: Context, fields: list[ComparedField]) -> list[pa.Array]:
    parts = [part for side in context.sides for part in side.map(partial(_read, fields, side is context.reference))]
    return [pa.concat_arrays(column) for column in zip(*parts, strict=True)]


@task
def _names(loaded: Loaded, team: Team) -> list[str]:
    return loaded.documents.names()


@task
def _read(fields: list[ComparedField], is_reference: bool, loaded: Loaded, team: Team) -> list[pa.Array]:
    return canonical_columns(loaded.documents, fields, is_reference)
