"""Fits an encoder to a job's documents, and tells the user what came of that."""

from typing import Any

import numpy as np

from nearkin.analyses.base import Context
from nearkin.documents.columns import groups_of
from nearkin.documents.named_fields import has_field
from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.encoder import Encoder, Encoding
from nearkin.engine.join import Join
from nearkin.engine.text.counting import Corpus
from nearkin.memory import give_memory_back
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.similarity import MatchingJob
from nearkin.schema.vectorizer import Vectorizer

ENCODING_SHARE = 0.15
"""Of a job's progress."""


def encode(context: Context, options: Vectorizer, corpus: Corpus, queries: Corpus | None = None) -> Encoding:
    encoding = Encoder.fit(corpus, options, context.team.during(0, ENCODING_SHARE), queries)
    context.warnings.extend(fitting_warnings(options, _of_queries(encoding), encoding.encoder.components))
    return encoding


def join_sides(context: Context, job: MatchingJob) -> tuple[Join, dict[str, Any]]:
    """Gives what a search is to compare, with the job's own documents as its queries, and the start of the summary."""
    encoding = encode(context, job.vectorizer, *(side.read_texts() for side in context.sides))
    give_memory_back(encoding.term_vectors.matrix.values.nbytes)  # the texts were about as large
    summary = term_summary(_of_queries(encoding), encoding.frequencies)
    if job.within is None:
        return encoding.join, summary
    groups, uncompared = _groups(context, job.within)
    return encoding.join.within(groups), summary | {"uncompared": uncompared}


def term_summary(weights: Matrix, frequencies: Array) -> dict[str, Any]:
    return {"empty": int((np.diff(weights.offsets) == 0).sum()), "terms": int((frequencies > 0).sum())}


def fitting_warnings(options: Vectorizer, weights: Matrix, components: Array | None) -> list[str]:
    found = []
    if options.idf == "plain":  # the only one that can be 0
        weighty = offsets_of(weights.values > 0)[weights.offsets]
        if weightless := int(((np.diff(weights.offsets) > 0) & (np.diff(weighty) == 0)).sum()):
            found.append(
                f"{weightless} of the documents have only terms that are in every document, which weigh 0 under "
                "`idf: plain`. They score 0 against everything. `idf: smooth` avoids that."
            )
    if components is not None and components.shape[1] != options.lsa:
        found.append(f"`lsa`: These documents span at most {components.shape[1]} dimensions.")
    return found


def _of_queries(encoding: Encoding) -> Matrix:
    return encoding.term_vectors.matrix.between(encoding.join.queries.start, encoding.join.queries.stop)


def _groups(context: Context, fields: list[str]) -> tuple[Array, int]:
    """Numbers the groups of `within`, the reference's rows first, and counts the job's documents that are in none."""
    for name in fields:
        if not has_field(context.own.documents, name):  # submission saw them unfiltered
            raise Problem(Code.INVALID_PARAMETER, f"`within`: No document that passes `filter` has {shown(name)}.")
    groups, is_alone = groups_of([[side.documents.column(name) for side in context.sides] for name in fields])
    if lacking := int(is_alone[-len(context.own.documents) :].sum()):
        names = " or ".join(map(shown, fields))
        context.warnings.append(f"`within`: {lacking:,} of the documents lack {names}, and were compared with none.")
    return groups, lacking
