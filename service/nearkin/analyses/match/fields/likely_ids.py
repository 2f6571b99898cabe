"""Finds the column that holds the ids of records which a job knows only by their positions."""

from nearkin.analyses.base import Context
from nearkin.analyses.match.fields.keys import may_be_key
from nearkin.analyses.match.fields.samples import Sample
from nearkin.analyses.match.fields.topics import Topic, topic_of
from nearkin.analyses.sides import Side
from nearkin.documents.fields import key_for
from nearkin.schema.errors import shown
from nearkin.schema.matching import MatchJob


def likely_ids(context: Context, job: MatchJob) -> dict[str, list[str]]:
    """Gives at most one heading for `own` and one for `other`, and tells the user how to take the ids from it."""
    own = _id_column(context.own) if job.id_field is None else []
    other = _id_column(context.reference) if context.reference and job.against_id_field is None else []
    for option, whose, names in (
        ("id_field", "The records", own),
        ("against_id_field", "The other side's records", other),
    ):
        context.warnings.extend(
            f"{whose} are numbered from 0. If {shown(name)} has their ids, give `{option}={name}`." for name in names
        )
    return {"own": own, "other": other if context.reference else own}


def _id_column(side: Side) -> list[str]:
    """Ids stand in the first column, or under a heading such as SKU."""
    sample = Sample(side, from_start=True)
    first, *later = sample.headings() or [""]
    if not later or key_for("id", [first, *later]):
        return []
    columns = map(sample.column, [first, *(name for name in later if topic_of(name) is Topic.KEY)])
    return [column.names[0] for column in columns if may_be_key(column, (column.topic,))][:1]
