"""Chooses the fields that a match compares, and tells the user what it left out."""

import math
from collections import Counter
from collections.abc import Sequence

from nearkin.analyses.base import Context
from nearkin.analyses.match.fields.date_parts import with_whole_dates
from nearkin.analyses.match.fields.keys import is_birthday, is_record_keeping, is_row_number
from nearkin.analyses.match.fields.kinds import WORDY_KINDS
from nearkin.analyses.match.fields.notations import compared_field
from nearkin.analyses.match.fields.pairing import paired
from nearkin.analyses.match.fields.reading import ComparedField
from nearkin.analyses.match.fields.samples import ENOUGH_VALUES, Sample, SampledColumn
from nearkin.documents.compared import MOST_COMPARED, ColumnPair, compared_columns
from nearkin.documents.fields import key_for
from nearkin.documents.text_column import listed
from nearkin.engine.matching.lists import Kind
from nearkin.schema.errors import Code, Problem
from nearkin.schema.matching import MatchJob

MOST_COLUMNS = 300
"""Without `compare`, a side may have so many columns to choose from."""

Columns = list[SampledColumn]


def choose_fields(context: Context, job: MatchJob, ids: Sequence[str] = ()) -> list[ComparedField]:
    """Takes the fields that `compare` names, or else chooses them. Their kinds depend only on their columns.

    `ids` are the headings of `likely_ids`, which nobody will miss if they are left out.
    """
    own = Sample(context.own)
    other = Sample(context.reference) if context.reference else own
    if job.compare:
        pairs = compared_columns(job.compare, own.nameable(), None if other is own else other.nameable())
        _warn_of_blanks(pairs, own, other, context.warnings)
    else:
        pairs = _most_telling(_default_pairs(own, other, job, ids, context.warnings), own, context.warnings)
    uses = Counter(pair.own for pair in pairs)
    names = ["+".join(pair.own) if uses[pair.own] == 1 else pair.spelling() for pair in pairs]
    return [
        compared_field(name, own.column(*pair.own), other.column(*pair.other))
        for name, pair in zip(names, pairs, strict=True)
    ]


def compare_spellings(fields: list[ComparedField]) -> list[str]:
    """Gives the `compare` that asks for these fields."""
    return [ColumnPair(field.own, field.other).spelling() for field in fields]


def _default_pairs(
    own: Sample, other: Sample, job: MatchJob, ids: Sequence[str], warnings: list[str]
) -> list[ColumnPair]:
    other_id = "id" if job.against_id_field is None else job.against_id_field or ""
    ours, keys = _filled_columns(own, job.id_name, job, "these records")
    if other is own:
        pairs = [ColumnPair(column.names, column.names) for column in ours]
    else:
        theirs, other_keys = _filled_columns(other, other_id, job, "the records of `against`")
        keys, pairs = keys + other_keys, paired(ours, theirs)
        pairs += _rest_as_one(ours, theirs, pairs, warnings)
        rest = [[each for each in side if each.names[0] not in ids] for side in _unpaired(ours, theirs, pairs)]
        _warn_of_unpaired(rest, warnings)

    pairs = with_whole_dates({pair: (own.column(*pair.own), other.column(*pair.other)) for pair in pairs})
    # With nothing else to go by, even a poor field is better than a refusal.
    columns = {pair: (own.column(*pair.own), other.column(*pair.other)) for pair in pairs}
    varied = [pair for pair in pairs if not _is_constant(*columns[pair])] or pairs
    has_birthdays = any(map(is_birthday, columns.values()))
    real = [pair for pair in varied if not is_record_keeping(own, other, columns[pair], has_birthdays)]
    keys += [pair.spelling() for pair in varied if real and pair not in real]
    if keys := [key for key in keys if key not in ids]:
        warnings.append(
            "`compare`: Left out as row numbers, or as one system's own keys or dates: "
            f"{listed(list(dict.fromkeys(keys)))}. To compare one, name it in `compare` with the other fields."
        )
    return real or varied


def _filled_columns(sample: Sample, id_name: str, job: MatchJob, whose: str) -> tuple[Columns, list[str]]:
    """Gives the columns that could be compared, and the names of those that only number the rows."""
    taken, headings = [id_name, *(job.within or [])], sample.headings()
    names = [leaf for name in headings[: MOST_COLUMNS + 1] if not key_for(name, taken) for leaf in sample.leaves(name)]
    if max(len(headings), len(names)) > MOST_COLUMNS:
        detail = f"There are more than {MOST_COLUMNS} fields in {whose}. Name the most telling ones in `compare`."
        raise Problem(Code.AMBIGUOUS_FIELDS, detail)
    columns = [sample.column(name) for name in names if not key_for(name, taken) and len(sample.column(name).values)]
    numbering = [column.names[0] for column in columns if is_row_number(sample, column)]
    if len(numbering) == len(columns):
        detail = f"There is nothing to compare in {whose} but ids, row numbers, blanks and `within`."
        raise Problem(Code.AMBIGUOUS_FIELDS, f"{detail} The fields are {listed(headings)}. Choose with `compare`.")
    return [column for column in columns if column.names[0] not in numbering], numbering


def _is_constant(own: SampledColumn, other: SampledColumn) -> bool:
    return own.distinct == other.distinct == 1 and max(len(own.is_filled), len(other.is_filled)) >= ENOUGH_VALUES


def _unpaired(own: Columns, other: Columns, pairs: list[ColumnPair]) -> list[Columns]:
    used = [{name for pair in pairs for name in pair[side]} for side in (0, 1)]
    return [[each for each in columns if each.names[0] not in used[side]] for side, columns in enumerate((own, other))]


def _rest_as_one(own: Columns, other: Columns, pairs: list[ColumnPair], warnings: list[str]) -> list[ColumnPair]:
    """Unrelated records often share a number or a date. Where no more than that has paired, the rest is one field."""
    rest = _unpaired(own, other, pairs)
    if pairs:
        if any(column.kind not in (Kind.CODE, Kind.NUMBER, Kind.DATE) for column in own if column not in rest[0]):
            return []
        rest = [[column for column in side if column.kind in WORDY_KINDS] for side in rest]
    if not all(rest):
        return []
    pair = ColumnPair(*(tuple(column.names[0] for column in side) for side in rest))
    if len(own) > 1 or len(other) > 1:
        warnings.append(
            f"`compare`: None of {listed(list(pair.own))} looks like one of {listed(list(pair.other))} in `against`, "
            "so they were compared as one field. Pair them with `compare`, as in title=name."
        )
    return [pair]


def _warn_of_unpaired(rest: list[Columns], warnings: list[str]) -> None:
    places = [
        f"{listed([column.names[0] for column in columns])} {place}"
        for columns, place in zip(rest, ["in these records", "in `against`"], strict=True)
        if columns
    ]
    if places:
        advice = " To pair two, name them in `compare` with the other fields, as in title=name." * all(rest)
        names = "; ".join(places)
        warnings.append(f"`compare`: Left out, since the other side has nothing like them: {names}.{advice}")


def _warn_of_blanks(pairs: list[ColumnPair], own: Sample, other: Sample, warnings: list[str]) -> None:
    blank = [pair for pair in pairs if not (own.column(*pair.own).distinct and other.column(*pair.other).distinct)]
    if blank:
        names = listed([pair.spelling() for pair in blank])
        warnings.append(f"`compare`: Blank in all or nearly all of a list's records, and so of little use: {names}.")


def _most_telling(pairs: list[ColumnPair], own: Sample, warnings: list[str]) -> list[ColumnPair]:
    """Where there are too many fields, those stay that are most often filled and have the most values."""
    columns = {pair: own.column(*pair.own) for pair in pairs}
    ranked = sorted(pairs, key=lambda pair: -len(columns[pair].values) * math.log(columns[pair].distinct))
    if dropped := ranked[MOST_COMPARED:]:
        names = listed([pair.spelling() for pair in dropped])
        warnings.append(f"`compare`: At most {MOST_COMPARED} fields are compared. Left out as least telling: {names}.")
    return [pair for pair in pairs if pair not in dropped]
