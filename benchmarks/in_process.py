"""The library and the transformer, for benchmarks.older. Each gives its cases, with the baseline's time and its own."""

from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer

import nearkin
from benchmarks import jobs
from benchmarks.command import race
from nearkin.documents.intake import take_in
from nearkin.formats.records import Records
from nearkin.schema.documents import FieldChoice

Case = tuple[str, float, float]


def library(file: Path, rounds: int) -> list[Case]:
    """The engine starts from documents that are already taken in, and stops at its own tables."""
    jobs.warm()
    frame, cases = pd.read_parquet(file), []
    documents = take_in(Records.of_table(pq.read_table(file), str), FieldChoice()).documents
    for verb in ("duplicates", "vectorize"):
        call = partial(getattr(nearkin, verb), frame)
        contestants = partial(jobs.run, verb, documents), call, lambda call=call: call().to_pandas()
        engine, to_result, to_frame = race(*contestants, rounds=rounds + 1)
        cases.append((f"`nearkin.{verb}(frame)`, against the engine alone", engine, to_result))
        cases.append(("the same with `to_pandas()`", engine, to_frame))
    return cases


def vectorizer(file: Path, rounds: int) -> list[Case]:
    texts = pq.read_table(file)["text"].to_pylist()
    pair = TfidfVectorizer(), nearkin.Vectorizer(preset="sklearn")
    expected, found = (each.fit_transform(texts) for each in pair)
    assert list(pair[0].get_feature_names_out()) == list(pair[1].get_feature_names_out())
    error = abs(expected - found).max()
    assert error < 1e-6, error
    theirs, ours = race(*(partial(each.fit_transform, texts) for each in pair), rounds=rounds)
    return [(f"`fit_transform`, against TfidfVectorizer: the same terms, and weights within {error:.0e}", theirs, ours)]
