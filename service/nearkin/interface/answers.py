"""Takes a match's `answers` in any form, and gives them as a request has them."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import msgspec

from nearkin.interface.bodies import is_frame
from nearkin.interface.encoding import Json, as_json
from nearkin.interface.errors import public_errors


@public_errors()
def answers_of(given: Any) -> list[Json]:
    """Takes rows with `a`, `b` and `match`: dicts, JSON text, a data frame, a file, or a list of those."""
    from nearkin.schema.answers import answers_in, bad_answers

    if isinstance(given, str) and given.lstrip().startswith("[") and not os.path.exists(given):  # noqa: PTH110
        try:
            given = msgspec.json.decode(given)
        except (msgspec.DecodeError, RecursionError) as error:
            raise bad_answers(f"It is neither a file nor JSON ({error}).") from None
    if isinstance(given, str | os.PathLike) or is_frame(given) or hasattr(given, "read"):
        return _read(given)
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise bad_answers('Give a file, a data frame, or a list such as [{"a": 1, "b": 2, "match": true}].')
    items = list(given)
    if not all(isinstance(item, Mapping) for item in items):
        return [answer for item in items for answer in answers_of([item] if isinstance(item, Mapping) else item)]
    if (place := next((place for place, row in enumerate(items) if not row.keys() >= {"a", "b", "match"}), -1)) >= 0:
        raise bad_answers(f"answers[{place}]: It needs `a`, `b` and `match`.")
    # By way of JSON, numpy's values and its NaN become plain ones.
    rows = msgspec.json.decode(as_json([(row["a"], row["b"], row["match"]) for row in items]))
    return answers_in(rows, "answers[{}]".format)


def _read(source: Any) -> list[Json]:
    from nearkin.documents.answer_sheets import ANSWER_COLUMNS, read_answers
    from nearkin.interface.records import records_of
    from nearkin.schema.documents import RecordChoice

    name = repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the table"
    # Naming the columns makes the reader take the row that has them for the header.
    return read_answers(partial(records_of, source, RecordChoice(within=list(ANSWER_COLUMNS))), name)
