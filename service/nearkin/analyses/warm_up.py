"""Compiles or loads every kernel, by running tiny jobs, so that no user's job waits for that."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from filelock import FileLock

from nearkin.analyses.base import Inputs
from nearkin.analyses.run import analyse
from nearkin.documents.intake import take_in
from nearkin.documents.partitions import in_partitions
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Matrix, as_matrix, as_scipy
from nearkin.engine.cache import CACHE_FOLDER
from nearkin.engine.clusters.mixture import Frozen
from nearkin.engine.encoder import Encoder
from nearkin.engine.matching.blocking import block_pairs
from nearkin.engine.neighbors.approximate import prepare_search
from nearkin.engine.neighbors.budgeted import Budget
from nearkin.engine.neighbors.heaps import Wanted
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.engine.stages import Stages
from nearkin.engine.team import SMALLEST_SHARE, Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.merging import count_partition
from nearkin.engine.text.strings import Strings
from nearkin.formats.json_text import json_texts
from nearkin.formats.records import Records
from nearkin.schema.documents import FieldChoice
from nearkin.schema.job_types import JOB_TYPES, parse_job
from nearkin.schema.vectorizer import Vectorizer

CHECKING = "duplicates"
"""The job type whose kernels `check` uses. The API compiles it while a worker does the others, and so it comes last."""
COUNTING = "counting"
"""The API and a worker both begin with the kernels that count terms, and only one of them should compile those."""
_TEXTS = ["one red fox", "one red fox", "one red hen", "two blue hens", "two blue jays", "a red jay &amp;"]


def tiny_documents() -> Documents:
    rows = [{"id": f'"{row}"', "text": text, "number": row, "label": "ab"[row % 2]} for row, text in enumerate(_TEXTS)]
    return take_in(Records.of_json(map(msgspec.json.encode, rows), str), FieldChoice()).documents


def warm_up() -> None:
    """An analysis with kernels of its own lists, as `WARM_UP`, the parameters that between them reach them all."""
    with compiling_once("jobs"):
        json_texts(pa.array([{"fox": 1.0}], pa.map_(pa.string(), pa.float64())))  # as results are written
        _reach_kernels_of_large_jobs()
        for job_type in sorted(JOB_TYPES, key=CHECKING.__eq__):
            _warm_up_type(job_type)


def compile_if_needed(job_type: str | None = None) -> None:
    """For a process that uses few of the kernels, and can load each from the cache when it first does."""
    if _marker(job_type or "jobs").exists():
        return
    if job_type:
        _warm_up_type(job_type)
    else:
        warm_up()


def _warm_up_type(job_type: str) -> None:
    with compiling_once(job_type):
        for parameters in getattr(import_module(f"nearkin.analyses.{job_type}"), "WARM_UP", []):
            job, documents = parse_job({"type": job_type, **parameters}), in_partitions(tiny_documents())
            analyse(Inputs(documents, documents if job.matches_against() else ()), job, Stages())


def _marker(name: str) -> Path:
    return CACHE_FOLDER / f"{name}.compiled"


def _reach_kernels_of_large_jobs() -> None:
    numbers = Strings.of([f"{number:0100}" for number in range(SMALLEST_SHARE // 50)])
    with compiling_once(COUNTING):
        count_terms(Corpus(numbers), Vectorizer(), Team())
    counted = [count_partition(Vectorizer(), Corpus(Strings.of(texts)), Team()) for texts in (_TEXTS[:3], _TEXTS[3:])]
    sparse, dense = (Encoder.fit(counted, Vectorizer(lsa=lsa), Stages()).join for lsa in (None, 2))
    for join in (sparse, dense):
        nearest_neighbors(join, 1, 0.0, Stages(), stripe_rows=1)
    prepare_search(sparse, Wanted(1, 0.0), Budget(1, 1), Stages()).get()(Budget(1, 1), np.arange(1), Team())
    word = as_matrix(np.ones((1, 1), np.float32))
    Frozen.of(as_scipy(word, 1), 1.0).assign(word, np.zeros(1, np.int32), word.values, Team())
    # Ten crowds of alike records, which have more candidates than are kept.
    words = np.arange(40, dtype=np.int32).reshape(10, 4).repeat(12, axis=0).ravel()
    block_pairs(Matrix(np.arange(0, len(words) + 1, 4), words, np.ones(len(words), np.float32)), 40, 0, None, Stages())


@contextmanager
def compiling_once(name: str) -> Iterator[None]:
    """The first process compiles while the others wait for it. After that, all load side by side."""
    compiled = _marker(name)
    with nullcontext() if compiled.exists() else FileLock(CACHE_FOLDER / f"{name}.lock"):
        yield
        if not compiled.exists():
            compiled.touch()
