"""Checks documents against a collection, and may store those that are new."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from nearkin.analyses.match.either_side import headings, side_of
from nearkin.analyses.match.fields import ComparedField
from nearkin.analyses.match.saved import fields_of, require_matcher
from nearkin.documents.intake import Intake, take_in
from nearkin.documents.table import Documents
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.live import checking
from nearkin.live.indexes import LiveIndexes
from nearkin.live.record_checking import check_records
from nearkin.schema.collections import with_stored_fields
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Code, Problem
from nearkin.schema.lookups import CheckOptions
from nearkin.store.collections import Collections
from nearkin.store.records import as_json, new_id
from nearkin.store.writes import Writer
from nearkin.usecases.catalog import Catalog
from nearkin.usecases.documents import for_keeping, stored_field_names

MOST_CHECKED = 100_000


def check_documents(
    writer: Writer, indexes: LiveIndexes, catalog: Catalog, options: CheckOptions, read: Callable[[], RecordPieces]
) -> str:
    """Gives the rows as JSON. A repeated request that adds gets the rows of its first run."""
    if options.add and (first := writer.store.first_answer(writer.idempotency)):
        return str(first["note"])
    collections, name = Collections(writer.store), writer.name
    records, stored = read().whole(_check_count), collections.get(name) if options.add else None
    choice, prefix = (with_stored_fields(options, stored), new_id()[:16]) if options.add else (options, None)
    fields: list[ComparedField] = []
    check, known = checking.check, stored_field_names(collections, name)
    if options.matcher:
        model = catalog.load_model(options.matcher)
        require_matcher(options.matcher, model.about)
        fields, check = fields_of(model.about), partial(check_records, model=model)
        options = options.model_copy(update={"within": options.within or model.about["within"]})
        choice, usual = choice.model_copy(update={"within": options.within}), collections.settings(name)
        intake = _take_in_records(records, choice, usual, prefix, fields)
        if not options.add:
            return as_json(check(indexes.current(name, tuple(fields)), intake, options)[0])
    elif options.add:
        intake = take_in(records, choice, id_prefix=prefix, is_stored_choice=not options.text_fields, known=known)
    else:
        live = indexes.current(name)  # it knows the usual fields, which saves asking Redis again
        return as_json(check(live, take_in(records, options, live.choice, known=known), options)[0])

    def check_and_add(writer: Writer) -> str:
        live = indexes.current(name, tuple(fields), has_all=True)
        rows, new = check(live, intake, options)
        if not new and not writer.idempotency:
            return as_json(rows)
        added = for_keeping(intake).only(new)
        return str(writer.write(added, choice.id_field, expected=live.sequence, note=as_json(rows))["note"])

    return writer.undisturbed(check_and_add)


def _take_in_records(
    records: Records, choice: FieldChoice, usual: FieldChoice, id_prefix: str | None, fields: list[ComparedField]
) -> Intake:
    """Records need not have the collection's text fields. A collection with none yet gets the compared ones."""
    documents, stored = Documents.numbered(records), choice.text_fields
    if not len(documents):
        return take_in(records, choice, usual, id_prefix)
    names = documents.names()
    compared = headings(fields, side_of(names, fields, is_reference=False, may_lack=documents.is_json))
    read = [TextField.parse(spelling).name for spelling in stored or []] + compared
    present = [name for name in dict.fromkeys(read) if name in names or documents.kinds(name, not names).any()]
    spellings = list(map(TextField.spelling_of, present))
    intake = take_in(records, choice.model_copy(update={"text_fields": spellings}), usual, id_prefix)
    is_settled = stored and ALL_TEXT not in stored
    return replace(intake, text_fields=stored if is_settled else list(map(TextField.spelling_of, compared)))


def _check_count(count: int) -> None:
    if count > MOST_CHECKED:
        raise Problem(Code.TOO_LARGE, f"A check takes {MOST_CHECKED:,} documents. Run a duplicates job with `against`.")
