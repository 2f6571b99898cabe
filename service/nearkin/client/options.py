"""Keyword arguments that several methods share. The service checks them, and fills in their defaults."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from nearkin.client.progress import Watcher
from nearkin.client.tables import Fields

Settings = Mapping[str, Any]


class ReadingOptions(TypedDict, total=False):
    id_field: str
    text_fields: Fields
    sheet: str
    encoding: str


class JobOptions(ReadingOptions, total=False):
    collection: str
    filter: Settings
    vectorizer: Settings
    webhook: str

    fields: Fields
    wait: bool
    progress: bool | Watcher


class MatchingOptions(JobOptions, total=False):
    against: str
    against_id_field: str
    against_text_fields: Fields
    within: Fields


class NeighborsOptions(MatchingOptions, total=False):
    min_score: float
    recall: float


class DuplicatesOptions(MatchingOptions, total=False):
    verify: bool
    max_pairs: int


class FittingOptions(JobOptions, total=False):
    algorithm: str
    seed: int
    model: str
    overwrite: bool


class ClusterOptions(FittingOptions, total=False):
    word_forms: str
    function_words: str


class TrainOptions(FittingOptions, total=False):
    task: str
    class_weight: str
    alpha: float
    test_size: float
    cv: int
    scoring: str
    tune: bool | Settings | Sequence[Settings]
    auto: Sequence[str]


class PredictOptions(JobOptions, total=False):
    top_classes: int


class LookupOptions(TypedDict, total=False):
    k: int
    filter: Settings
    explain: bool
    fields: Fields


class SimilarOptions(LookupOptions, total=False):
    like: Sequence[Settings]
    unlike: Sequence[Settings]
    min_score: float
    diversity: float
    collapse: float
    decay: Settings
