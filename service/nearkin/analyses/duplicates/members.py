"""Reads the duplicates and the documents that stay for them, to say what a score does not: how else they differ."""

from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded, Side
from nearkin.documents.left_out import disagreements
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.duplicates.texts import TextPartition, shared_texts
from nearkin.engine.stages import Broadcast, task
from nearkin.engine.team import Team
from nearkin.formats.json_text import TEXT
from nearkin.schema.errors import shown
from nearkin.schema.similarity import DuplicatesJob

DISAGREEMENT_SAMPLE, MOST_FIELDS = 5000, 10


class Members(NamedTuple):
    texts: Broadcast[pa.Array]
    places: Array  # (matches, 2): where `texts` has the duplicate's, and the kept document's
    sample: tuple[Documents, Documents]  # some of the duplicates, and beside each its kept document


def evenly(items: Array, most: int) -> Array:
    return items[:: -(-len(items) // most) or 1]


def rows_by_side(context: Context, rows: Array) -> list[tuple[Side, Array]]:
    """Splits some ascending rows of a join, and numbers them from the start of their own side."""
    if not context.reference:
        return [(context.own, rows)]
    theirs, ours = np.split(rows, [rows.searchsorted(len(context.reference))])
    return [(context.reference, theirs), (context.own, ours - len(context.reference))]


def read_members(context: Context, matches: Array) -> Members:
    """`matches` has a pair for each duplicate. One pass over each side gives both the texts and the sample."""
    ends = np.column_stack([matches["b"] + len(context.reference or ()), matches["a"]])
    rows, places = np.unique(ends, return_inverse=True)
    sampled_ends = evenly(ends, DISAGREEMENT_SAMPLE)
    sampled, texts, samples = np.unique(sampled_ends), list[TextPartition](), list[Documents]()
    for (side, own), (_, wanted) in zip(rows_by_side(context, rows), rows_by_side(context, sampled), strict=True):
        read = side.map_rows(partial(_read, side.keys.get().sequences[wanted]), own)
        texts += [partition for partition, _ in read]
        samples.append(Documents.concat(table for _, table in read))
    ours, theirs = sampled.searchsorted(sampled_ends).T
    sample = samples[-1].take(ours - (len(sampled) - len(samples[-1]))), samples[0].take(theirs)
    return Members(shared_texts(texts), places.reshape(ends.shape), sample)


@task
def _read(sampled: Array, loaded: Loaded, team: Team) -> tuple[TextPartition, pa.Table]:
    # Two sides may keep their text in different fields.
    texts = pc.utf8_trim(pc.binary_join_element_wise(*loaded.text_columns(), pa.scalar("\0", TEXT)), "\0")
    sample = loaded.documents.take(np.flatnonzero(np.isin(loaded.documents.sequences(), sampled)))
    return TextPartition.of(texts), sample.table


def disagreeing_fields(context: Context, job: DuplicatesJob, members: Members) -> dict[str, int]:
    """Counts the duplicates that differ from their kept document in each other field, and warns of them."""
    dropped, sampled = len(members.places), len(members.sample[0])
    used = [job.id_field or "id", *(field.name for field in context.own.text_fields)]
    ours, theirs = (chain.from_iterable(documents.decoded()) for documents in members.sample)
    found = disagreements(zip(ours, theirs, strict=True), used)
    counts = {name: round(count * dropped / sampled) for name, count in found.most_common(MOST_FIELDS)}
    if counts:
        about = "about " * (sampled < dropped)
        listed = ", ".join(f"{shown(name)} ({about}{count:,})" for name, count in counts.items())
        context.warnings.append(
            f"Some duplicates disagree with the document that stays in fields that were not compared: {listed}. "
            "If that makes them different, add the field to `text_fields` or `within`."
        )
    return counts
