"""Checks documents against a collection, and may store those that are new."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from nearkin.analyses.match.either_side import compared_headings
from nearkin.analyses.match.fields import ComparedField
from nearkin.analyses.match.saved import fields_of, require_matcher
from nearkin.documents.intake import Intake, take_in
from nearkin.documents.table import Documents
from nearkin.engine.json.members import OBJECT
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.live import checking
from nearkin.live.indexes import LiveIndexes
from nearkin.live.record_checking import check_records
from nearkin.schema.collections import with_stored_fields
from nearkin.schema.documents import ALL_TEXT, FieldChoice, RecordChoice, TextField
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
    collections, name, records = Collections(writer.store), writer.name, read().whole(_check_count)
    check, known = checking.check, stored_field_names(collections, name)
    fields: list[ComparedField] = []
    if options.matcher:
        model = catalog.load_model(options.matcher)
        require_matcher(options.matcher, model.about)
        check, fields = partial(check_records, model=model), fields_of(model.about)
        options = options.model_copy(update={"within": options.within or model.about["within"]})

    if not options.add:
        live = indexes.current(name, tuple(fields))  # it knows the usual fields, which saves asking Redis again
        choice = RecordChoice(id_field=options.id_field, within=options.within) if fields else options
        return as_json(check(live, take_in(records, choice, live.choice, known=known), options)[0])

    choice, prefix = with_stored_fields(options, collections.get(name)), new_id()[:16]
    if fields:
        intake = _records_to_store(records, choice, prefix, fields)
    else:
        intake = take_in(records, choice, id_prefix=prefix, is_stored_choice=not options.text_fields, known=known)

    def check_and_add(writer: Writer) -> str:
        live = indexes.current(name, tuple(fields), has_all=True)
        rows, new = check(live, intake, options)
        if not new and not writer.idempotency:
            return as_json(rows)
        added = for_keeping(intake).only(new)
        return str(writer.write(added, choice.id_field, expected=live.sequence, note=as_json(rows))["note"])

    return writer.undisturbed(check_and_add)


def _records_to_store(records: Records, choice: FieldChoice, id_prefix: str, fields: list[ComparedField]) -> Intake:
    """Records need not have the collection's text fields. A collection with none yet gets the compared ones."""
    if not len(documents := Documents.numbered(records)):
        return take_in(records, choice, id_prefix=id_prefix)
    compared = compared_headings(documents, fields)
    # A matcher can compare an object, which is no text.
    compared = [name for name in compared if OBJECT not in documents.kinds(name)] or compared
    stored = [] if ALL_TEXT in (choice.text_fields or []) else choice.text_fields or []
    # The compared ones come first, since a bare string is stored under the first name.
    read, names = dict.fromkeys([*compared, *(TextField.parse(each).name for each in stored)]), documents.names()
    present = [name for name in read if name in names or documents.kinds(name, name == compared[0]).any()]
    choice = choice.model_copy(update={"text_fields": list(map(TextField.spelling_of, present))})
    intake = take_in(records, choice, id_prefix=id_prefix)
    return replace(intake, text_fields=stored or list(map(TextField.spelling_of, compared)))


def _check_count(count: int) -> None:
    if count > MOST_CHECKED:
        raise Problem(Code.TOO_LARGE, f"A check takes {MOST_CHECKED:,} documents. Run a duplicates job with `against`.")
