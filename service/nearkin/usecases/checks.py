"""Checks documents against a collection, and may store those that are new."""

from collections.abc import Callable

from nearkin.documents.intake import take_in
from nearkin.formats.pieces import RecordPieces
from nearkin.live import checking
from nearkin.live.indexes import LiveIndexes
from nearkin.schema.collections import with_stored_fields
from nearkin.schema.errors import Code, Problem
from nearkin.schema.lookups import CheckOptions
from nearkin.store.collections import Collections
from nearkin.store.records import as_json, new_id
from nearkin.store.writes import Writer
from nearkin.usecases.documents import for_keeping, stored_field_names

MOST_CHECKED = 100_000


def check_documents(
    writer: Writer, indexes: LiveIndexes, options: CheckOptions, read: Callable[[], RecordPieces]
) -> str:
    """Gives the rows as JSON. A repeated request that adds gets the rows of its first run."""
    if options.add and (first := writer.store.first_answer(writer.idempotency)):
        return str(first["note"])
    collections, name = Collections(writer.store), writer.name
    records = read().whole(_check_count)
    usual, known = collections.settings(name), stored_field_names(collections, name)
    if not options.add:
        return as_json(checking.check(indexes.current(name), take_in(records, options, usual, known=known), options)[0])

    choice = with_stored_fields(options, collections.get(name))
    intake = take_in(records, choice, id_prefix=new_id()[:16], is_stored_choice=not options.text_fields, known=known)

    def check_and_add(writer: Writer) -> str:
        live = indexes.current(name, has_all=True)
        rows, new = checking.check(live, intake, options)
        if not new and not writer.idempotency:
            return as_json(rows)
        added = for_keeping(intake).only(new)
        return str(writer.write(added, choice.id_field, expected=live.sequence, note=as_json(rows))["note"])

    return writer.undisturbed(check_and_add)


def _check_count(count: int) -> None:
    if count > MOST_CHECKED:
        raise Problem(Code.TOO_LARGE, f"A check takes {MOST_CHECKED:,} documents. Run a duplicates job with `against`.")
