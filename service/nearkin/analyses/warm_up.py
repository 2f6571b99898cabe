"""Compiles or loads every kernel, by running tiny jobs, so that no user's job waits for that."""

from contextlib import nullcontext
from typing import Any

import msgspec
from filelock import FileLock

from nearkin.analyses.registry import analyse
from nearkin.documents.intake import take_in
from nearkin.documents.table import Documents
from nearkin.engine.compiler import CACHE_FOLDER
from nearkin.engine.team import Team
from nearkin.formats.records import Records
from nearkin.schema.documents import FieldChoice
from nearkin.schema.jobs import parse_job

_TEXTS = ["one red fox", "one red fox", "one red hen", "two blue hens"]
_JOBS: list[dict[str, Any]] = [
    {"type": "neighbors"},
    {"type": "duplicates", "vectorizer": {"preset": "sklearn", "min_df": 2}},
    {
        "type": "cluster",
        "k": 2,
        "vectorizer": {"stop_words": ["one"], "ngram_range": [1, 2], "strip": ["numbers"]},
    },
    {"type": "vectorize", "vectorizer": {"analyzer": "char"}},
    {"type": "vectorize", "vectorizer": {"analyzer": "char_wb"}},
]


def warm_up() -> None:
    """The first process compiles while the others wait for it. After that, all load side by side."""
    compiled = CACHE_FOLDER / "compiled"
    records = Records([msgspec.json.encode(text) for text in _TEXTS], str)
    documents = Documents.of(take_in(records, FieldChoice()))
    with nullcontext() if compiled.exists() else FileLock(CACHE_FOLDER / "compiling.lock"):
        for job in _JOBS:
            analyse(documents, parse_job(job), Team())
        if not compiled.exists():
            compiled.touch()
