"""Fits an encoder to a job's documents, and tells the user what came of that."""

from functools import partial
from typing import Any

import pyarrow as pa

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded
from nearkin.documents.columns import groups_of
from nearkin.documents.named_fields import has_field
from nearkin.engine.arrays import Array
from nearkin.engine.encoder import Encoder, Encoding
from nearkin.engine.join import Join
from nearkin.engine.stages import task
from nearkin.engine.team import Team
from nearkin.engine.tfidf import Blanks
from nearkin.memory import give_memory_back
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.similarity import SearchJob
from nearkin.schema.vectorizer import Vectorizer

ENCODING_SHARE = 0.15
"""Of a job's progress."""


def encode(context: Context, options: Vectorizer) -> Encoding:
    """With `against`, the other side is the corpus, and the job's own documents are the queries."""
    stages, sides = context.stages.during(0, ENCODING_SHARE), len(context.sides)
    corpus, *queries = (
        side.count(options, stages.during(0.7 * place / sides, 0.7 * (place + 1) / sides))
        for place, side in enumerate(context.sides)
    )
    encoding = Encoder.fit(corpus, options, stages.during(0.7, 1), *queries)
    context.warnings.extend(fitting_warnings(options, encoding.blanks, encoding.encoder.components))
    return encoding


def join_sides(context: Context, job: SearchJob) -> tuple[Join, dict[str, Any]]:
    """Gives what a search is to compare, with the job's own documents as its queries, and the start of the summary."""
    encoding = encode(context, job.vectorizer)
    give_memory_back(8 * int(encoding.term_vectors.entry_starts[-1]))  # the counts were as large
    summary = term_summary(encoding.blanks, encoding.frequencies)
    if job.within is None:
        return encoding.join, summary
    groups, uncompared = groups_within(context, job.within)
    stages = context.stages.during(ENCODING_SHARE, ENCODING_SHARE)
    return encoding.join.within(groups, stages), summary | {"uncompared": uncompared}


def term_summary(blanks: Blanks, frequencies: Array) -> dict[str, Any]:
    return {"empty": blanks.empty, "terms": int((frequencies > 0).sum())}


def fitting_warnings(options: Vectorizer, blanks: Blanks, components: Array | None) -> list[str]:
    found = []
    if options.idf == "plain" and blanks.weightless:
        found.append(
            f"{blanks.weightless} of the documents have only terms that are in every document, which weigh 0 under "
            "`idf: plain`. They score 0 against everything. `idf: smooth` avoids that."
        )
    if components is not None and components.shape[1] != options.lsa:
        found.append(f"`lsa`: These documents span at most {components.shape[1]} dimensions.")
    return found


def groups_within(context: Context, fields: list[str]) -> tuple[Array, int]:
    """Numbers the groups of `within`, the reference's rows first, and counts the job's documents that are in none."""
    columns = []
    for name in fields:
        theirs = context.reference.column(name) if context.reference else []
        ours, has = zip(*context.own.map(partial(_field, name)), strict=True)
        if not any(has):  # submission saw them unfiltered
            raise Problem(Code.INVALID_PARAMETER, f"`within`: No document that passes `filter` has {shown(name)}.")
        columns.append([*theirs, *ours])
    groups, is_alone = groups_of(columns)
    if lacking := int(is_alone[-len(context.own) :].sum()):
        names = " or ".join(map(shown, fields))
        context.warnings.append(f"`within`: {lacking:,} of the documents lack {names}, and were compared with none.")
    return groups, lacking


@task
def _field(name: str, loaded: Loaded, team: Team) -> tuple[pa.Array, bool]:
    return loaded.documents.column(name), has_field(loaded.documents, name)
