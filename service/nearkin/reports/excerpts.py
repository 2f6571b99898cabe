"""Documents and labels, cut to what a page has room for."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from nearkin.documents.results import Results
from nearkin.documents.table import Documents
from nearkin.schema.documents import TextField


class Excerpt(NamedTuple):
    id: str
    text: str


def shortened(text: str, length: int) -> str:
    """On one line, with an ellipsis if it was cut."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def shown_id(id_json: str) -> str:
    return shortened(str(msgspec.json.decode(id_json)), 60)


def excerpts_of(documents: Documents, text_fields: list[str] | None, length: int = 240) -> list[Excerpt]:
    fields = TextField.parse_all(text_fields)
    parts = [part[: 4 * length].strip() for part in documents.texts(fields).to_pylist()]
    texts = [" · ".join(filter(None, parts[at : at + len(fields)])) for at in range(0, len(parts), len(fields))]
    ids = documents.table["id"].to_pylist()
    return [Excerpt(shown_id(id), shortened(text, length)) for id, text in zip(ids, texts, strict=True)]


def excerpts(results: Results, sequences: ArrayLike, length: int = 240) -> list[Excerpt]:
    """For values of a table's `document` column, in their order."""
    wanted = np.asarray(sequences, np.int64)
    return excerpts_of(results.documents.fetch(wanted), results.job.text_fields, length) if len(wanted) else []
