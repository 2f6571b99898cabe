"""Which records stand for the same thing, in one list or against another."""

from typing import Any

import numpy as np

from nearkin.analyses.base import Context, Outcome
from nearkin.analyses.encoding import groups_within
from nearkin.analyses.match.answers import resolve_answers
from nearkin.analyses.match.fields import ComparedField, choose_fields, compare_spellings, likely_ids, read_lists
from nearkin.analyses.match.saved import as_model, saved_matcher
from nearkin.analyses.match.tables import Decisions, decisions_of, pair_tables, row_tables
from nearkin.engine.arrays import Array
from nearkin.engine.matching.decisions import Matches
from nearkin.engine.matching.linkage import match_records
from nearkin.engine.matching.lists import Lists, Rules
from nearkin.schema.matching import MatchJob
from nearkin.schema.similarity import SENT

WARM_UP = [
    {"within": ["label"]},
    {"against": SENT, "one_to_one": True, "answers": [{"a": '"0"', "b": '"1"', "match": True}]},
]
HISTOGRAM_BINS = 20


def match(context: Context, job: MatchJob) -> Outcome:
    stages, reference_rows = context.stages, len(context.reference or ())
    ids = likely_ids(context, job)
    id_names = ids["own"] + ids["other"]
    fields, matcher = saved_matcher(context) if job.matcher else (choose_fields(context, job, id_names), None)
    groups, uncompared = groups_within(context, job.within) if job.within else (None, None)
    one_to_one = "auto" if job.one_to_one is None else job.one_to_one
    rules = Rules(job.min_probability, one_to_one, resolve_answers(context, job, groups))
    lists = Lists(read_lists(context, fields), [field.kind for field in fields], reference_rows, groups)
    found, matcher = match_records(lists, rules, matcher, stages.during(0.05, 0.95))

    decisions = decisions_of(found, reference_rows, len(context.own))
    rows, kept = row_tables(context, decisions, stages.during(0.95, 0.98))
    tables = pair_tables(context, found, [field.name for field in fields], stages.during(0.98, 1))
    summary = _counts(found, decisions, reference_rows) | {"answers": len(rules.answers.a)}
    summary |= {} if uncompared is None else {"uncompared": uncompared}
    summary |= {"likely_ids": ids} if id_names else {}
    summary |= {"fields": list(map(_described, fields)), "histogram": _histogram(found.probability)}
    if not job.matcher:
        job = job.model_copy(update={"compare": compare_spellings(fields)})
    model = as_model(job, fields, matcher) if job.model else None
    return Outcome(rows, tables | {"kept": kept}, summary, job, model)


def _counts(found: Matches, decisions: Decisions, reference_rows: int) -> dict[str, Any]:
    matched, kept = int(decisions.is_matched.sum()), int(decisions.is_kept.sum())
    counts = {"matches": int(found.is_accepted.sum()), "matched": matched}
    if reference_rows:
        theirs = len(np.unique(found.b[found.is_accepted]))
        counts |= {"unmatched": kept, "against": reference_rows, "against_unmatched": reference_rows - theirs}
    else:
        counts |= {"entities": kept}
    return counts | {"kept": kept, "one_to_one": bool(reference_rows and found.one_to_one), "review": len(found.review)}


def _described(field: ComparedField) -> dict[str, Any]:
    return {"name": field.name, "own": list(field.own), "other": list(field.other), "kind": str(field.kind)}


def _histogram(probabilities: Array) -> dict[str, Any]:
    """Counts the pairs that were accepted or came close, by their probability."""
    edges = np.arange(HISTOGRAM_BINS + 1) / HISTOGRAM_BINS
    counts = np.histogram(probabilities, edges)[0]
    return {"edges": edges.tolist(), "counts": counts.tolist(), "pairs": len(probabilities)}
