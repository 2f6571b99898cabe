"""Settles the id and text fields of the documents that a job is matched against."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nearkin.documents.fields import MISSING, Document, as_text, field_values, key_for
from nearkin.documents.headings import Role, role_of
from nearkin.documents.intake import Intake, KeptIntake, take_in_pieces
from nearkin.documents.piece_check import Keep
from nearkin.documents.preparation import Counterpart, StoredDocuments, known_fields, settle_fields
from nearkin.documents.survey import Survey
from nearkin.documents.text_column import choose_text_fields, field_names
from nearkin.documents.usual_fields import UsualFields
from nearkin.schema.documents import ALL_TEXT, Grouping, IdField, RecordChoice, TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.similarity import ComparingJob, SearchJob

_OWN_OPTIONS = re.compile(r"`(id_field|text_fields|sheet|encoding)\b")
_DECIMAL = re.compile(r"-?\d*[.,]\d+")
_OPTION_FIRST = re.compile(r"(`\w+`): (.*)", re.DOTALL)


def against_collection(job: ComparingJob, stored: StoredDocuments) -> tuple[ComparingJob, Counterpart | None]:
    """The job comes back with the collection's fields filled in."""
    collection = stored.collection
    if not collection.documents:
        raise Problem(Code.INVALID_PARAMETER, "`against`: That collection has no documents.")
    own_id = collection.id_field or "id"
    if job.against_id_field not in (None, collection.id_field) and not key_for(job.against_id_field or "", [own_id]):
        detail = f"The collection {shown(collection.name)} has its ids from {shown(own_id)}. Leave it out."
        raise Problem(Code.INVALID_PARAMETER, f"`against_id_field`: {detail}")
    with naming_other_side(f"the collection {shown(collection.name)}"):
        chosen = job.against_text_fields if isinstance(job, SearchJob) else None
        text_fields = settle_fields(Grouping(text_fields=chosen, within=job.within), stored) or collection.text_fields
    job = job.model_copy(update={"against_id_field": collection.id_field})
    if not isinstance(job, SearchJob):
        return job, None
    job = job.model_copy(update={"against_text_fields": text_fields})
    return job, Counterpart(collection.vectorizer, text_fields, known=known_fields(stored.pieces))


def against_file(
    job: ComparingJob, file: Survey, own: Survey, keep: Keep | None
) -> tuple[ComparingJob, Counterpart | None, Intake | KeptIntake]:
    """The job's `id_field` and `text_fields` hold for the file too, unless it is given its own.

    `own` are the job's documents. Call this, and read the file, within `naming_other_side`.
    """
    documents = file.sample()
    if not documents:
        raise Problem(Code.INVALID_PARAMETER, "That file has no documents.")
    if not isinstance(job, SearchJob):
        choice = RecordChoice(id_field=_shared_id_field(job, documents, None), within=job.within)
        return job.model_copy(update={"against_id_field": choice.id_field}), None, take_in_pieces(file, keep, choice)

    not_text = [job.against_id_field or job.id_field or "id", "id", *(job.within or [])]
    text_fields = job.against_text_fields or _shared_text_fields(job, documents, not_text)
    id_field = _shared_id_field(job, documents, text_fields)
    intake = take_in_pieces(file, keep, Grouping(id_field=id_field, text_fields=text_fields, within=job.within))

    usual = intake.text_fields
    counterpart = Counterpart(job.vectorizer, usual, known=lambda: field_names(documents))
    if usual and not text_fields and UsualFields(usual, counterpart.known).look_alike(own.sample(), not_text):
        counterpart = counterpart._replace(text_fields=None)  # nobody named a column, so each file's own are chosen
    return job.model_copy(update={"against_id_field": id_field, "against_text_fields": usual}), counterpart, intake


@contextmanager
def naming_other_side(place: str) -> Iterator[None]:
    """Makes a problem say where it is, and name the parameters that mend it there."""
    try:
        yield
    except Problem as problem:
        detail = _OWN_OPTIONS.sub(r"`against_\1", problem.detail)
        option, rest = found.groups() if (found := _OPTION_FIRST.match(detail)) else ("`against`", detail)
        raise Problem(problem.code, f"{option}: In {place}: {rest}") from None


def _shared_text_fields(job: SearchJob, documents: Sequence[Document], not_text: list[str]) -> list[str] | None:
    """None where the file's are chosen for it: if the job names none, or the file has one text under another name."""
    job = job.among(field_names(documents))
    if not job.text_fields:
        return None
    names = [TextField.parse(spelling).name for spelling in job.text_fields if spelling != ALL_TEXT]
    lacking = [name for name in names if not _has(documents, name)]
    if not lacking:
        return job.text_fields
    if len(lacking) == len(job.text_fields) and len(choose_text_fields(documents, not_text)) == 1:
        return None
    usual = UsualFields(job.text_fields)
    if found := usual.look_alike(documents, not_text):
        advice = f"Name this file's own columns, as in `text_fields={usual.renamed(*found)}`."
        raise Problem(Code.INVALID_PARAMETER, f"{usual.describe(*found)} {advice}")
    return job.text_fields  # a later document may have it, or else intake says that none does


def _shared_id_field(job: ComparingJob, documents: Sequence[Document], text_fields: list[str] | None) -> IdField | None:
    """Rows are numbered only in a file that has no column which could hold their ids."""
    if job.against_id_field is not None:
        return job.against_id_field
    if not job.id_field or _has(documents, job.id_field):
        return job.id_field
    if _has(documents, "id"):
        return "id"
    texts = text_fields or (choose_text_fields(documents, job.within or []) if job.reads_text else [])
    taken = [*(TextField.parse(spelling).name for spelling in texts), *(job.within or [])]
    others = [name for name in field_names(documents)[:200] if not key_for(name, taken)]
    keys = [name for name in others if role_of(name) is Role.KEY]
    suspects = keys + others if job.reads_text else keys  # in a record, names and phone numbers are distinct too
    if likely := [name for name in suspects if _could_be_ids(documents, name)] or keys:
        raise Problem(
            Code.INVALID_PARAMETER,
            f"No document has {shown(job.id_field)}. Name this file's own column of ids, as in `id_field={likely[0]}`.",
        )
    return None


def _has(documents: Sequence[Document], name: str) -> bool:
    return field_values(documents, name).count(MISSING) < len(documents)


def _could_be_ids(documents: Sequence[Document], name: str) -> bool:
    """A few may be blank or repeated, which intake then reports. Prices are no ids."""
    texts = {as_text(value) for value in field_values(documents, name) if type(value) in (str, int)}
    return sum(1 for text in texts if text and not _DECIMAL.fullmatch(text)) > 0.8 * len(documents)
