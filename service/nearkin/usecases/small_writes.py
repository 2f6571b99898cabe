"""Stores the documents of concurrent small requests together: one intake, one batch, one script and one fsync.

Nearly all that a small write costs is the same for one document as for a hundred. A group takes only requests whose
outcome cannot depend on each other. Any other is handed back, and `add_documents` gives it its own answer or error.
"""

import time
from collections import Counter
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from nearkin.documents.intake import Intake, take_in
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.formats.json_reader import plain_json_rows
from nearkin.formats.records import Records
from nearkin.formats.upload import Upload, check_separators
from nearkin.schema.collections import WriteOptions
from nearkin.schema.documents import ALL_TEXT, FieldChoice, TextField
from nearkin.schema.errors import Problem
from nearkin.store.collections import Collections
from nearkin.store.connection import Idempotency, Store
from nearkin.store.group_commit import MOST_WRITES, GroupCommit
from nearkin.store.ids import FEW_IDS
from nearkin.store.records import as_json, new_id
from nearkin.store.writes import Writer
from nearkin.usecases.documents import written

SMALL_BYTES = 16 << 10
_MOST_ROWS = FEW_IDS // MOST_WRITES
_ROOM_SECONDS = 0.05
"""Under load, the store is asked for room only so often. It refuses new work long before it is full."""
_CHOICES = tuple(FieldChoice.model_fields)

Answer = dict[str, Any] | None


class _Write(NamedTuple):
    rows: list[bytes]
    idempotency: Idempotency | None


class SmallWrites:
    def __init__(self, store: Store) -> None:
        self._store, self._groups = store, GroupCommit[_Write, Answer]()
        self._has_room_until = 0.0

    def add(
        self, name: str, options: WriteOptions, content: bytes, upload: Upload, idempotency: Idempotency | None
    ) -> Answer:
        """Answers as `add_documents` does, or stores nothing and gives None."""
        settings, rows = self._store.settings, plain_json_rows(content, upload) if len(content) <= SMALL_BYTES else []
        is_usual = not (options.replace_all or options.encoding or options.sheet is not None)
        if not (is_usual and 0 < len(rows) <= min(_MOST_ROWS, settings.max_documents)):
            return None
        check_separators(content, settings.max_unpacked_bytes)
        key = (name, options.id_field, *(options.text_fields or []))
        return self._groups.submit(key, _Write(rows, idempotency), partial(self._commit, name, options))

    def _commit(self, name: str, options: WriteOptions, writes: list[_Write]) -> list[Answer]:
        keys = Counter(write.idempotency.key for write in writes if write.idempotency)
        places = [at for at, write in enumerate(writes) if not write.idempotency or keys[write.idempotency.key] == 1]
        answers: dict[int, Answer] = {}
        try:
            while places and not answers:
                stored, unfit = self._store_all(name, options, [writes[place] for place in places])
                answers = dict(zip(places, stored, strict=False))
                places = [place for number, place in enumerate(places) if number not in unfit]
        except Problem as problem:
            if problem.code.status >= 500:  # that is no fault of any one request
                raise
        return [answers.get(place) for place in range(len(writes))]

    def _store_all(self, name: str, options: WriteOptions, writes: list[_Write]) -> tuple[list[Answer], set[int]]:
        """Gives each write's answer, or else stores none and gives the places of those that must go by themselves."""
        choice = Collections(self._store).settings(name)
        is_settled = ALL_TEXT not in (choice.text_fields or [ALL_TEXT])  # the first upload does that
        if not is_settled or any(getattr(options, each) not in (None, getattr(choice, each)) for each in _CHOICES):
            return [], set(range(len(writes)))
        records = Records.of_json([row for write in writes for row in write.rows], str)
        spans = [slice(*edges) for edges in pairwise(accumulate((len(write.rows) for write in writes), initial=0))]
        if not (has_fields := _have_named_fields(records, choice)).all():
            return [], {place for place, own in enumerate(spans) if not has_fields[own].all()}

        intake = take_in(records, choice, id_prefix=new_id()[:16], is_stored_choice=not options.text_fields)
        group = [
            {"rows": len(write.rows), **_given(idempotency=write.idempotency, ids=ids)}
            for write, ids in zip(writes, _generated_ids(intake, spans), strict=True)
        ]
        if len(writes) == 1 or time.monotonic() > self._has_room_until:
            self._store.require_room(records.rows.nbytes)
            self._has_room_until = time.monotonic() + _ROOM_SECONDS
        answer = Writer(self._store, name).write(intake, choice.id_field, has_room=True, group=group)
        return list(map(written, answer.get("answers", []))), set(answer.get("repetitions", []))


def _have_named_fields(records: Records, choice: FieldChoice) -> Array:
    """`take_in` asks that some document has each field. Of a group that would not do, so here each must."""
    documents, first = Documents.numbered(records), TextField.parse_all(choice.text_fields)[0].name
    kinds = [documents.kinds(named.name, is_text=named.name == first) for named in choice.named_fields()]
    have_all: Array = np.all(kinds, axis=0)
    return have_all


def _generated_ids(intake: Intake, spans: list[slice]) -> list[str | None]:
    """Gives a request's ids if any of them was generated. They are JSON text, since Lua would round long numbers."""
    ids = intake.ids() if intake.unnamed.any() else []
    return [as_json(ids[own]) if ids and intake.unnamed[own].any() else None for own in spans]


def _given(**values: object) -> dict[str, object]:
    """To Lua, a JSON null is not nil."""
    return {name: value for name, value in values.items() if value is not None}
