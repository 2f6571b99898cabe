"""Keyword arguments that several methods share. The schemas check them, and fill in their defaults."""

from collections.abc import Sequence
from typing import Literal, Protocol, TypedDict

from nearkin.interface.bodies import Documents
from nearkin.interface.encoding import Fields, Settings
from nearkin.interface.progress import Watcher
from nearkin.interface.results import Result
from nearkin.interface.saving import PathName


class Stored(Protocol):
    """A client's `Collection`."""

    name: str

    def info(self) -> Settings: ...


Source = Documents | Stored | None
"""What a job runs on. With None, `from_job` or `collection` names it."""


class RecordOptions(TypedDict, total=False):
    id_field: str | Literal[False]
    sheet: str
    encoding: str


class ReadingOptions(RecordOptions, total=False):
    text_fields: Fields


class ServiceOptions(TypedDict, total=False):
    """These need a service, and the library refuses them."""

    collection: str
    webhook: str
    wait: bool


class RunningOptions(ServiceOptions, total=False):
    from_job: Result | str
    filter: Settings
    fields: Fields
    progress: bool | Watcher


class JobOptions(ReadingOptions, RunningOptions, total=False):
    vectorizer: Settings


class AgainstOptions(TypedDict, total=False):
    against: Documents | Stored
    against_id_field: str | Literal[False]
    against_sheet: str
    against_encoding: str
    within: Fields


class ComparingOptions(JobOptions, AgainstOptions, total=False):
    against_text_fields: Fields


class NeighborsOptions(ComparingOptions, total=False):
    min_score: float
    recall: float


class DuplicatesOptions(ComparingOptions, total=False):
    verify: bool
    max_pairs: int


class MatchOptions(RecordOptions, RunningOptions, AgainstOptions, total=False):
    compare: Fields
    one_to_one: bool | Literal["auto"]
    min_probability: float
    answers: Documents | Sequence[Documents]
    model: PathName
    overwrite: bool
    matcher: PathName


class FittingOptions(JobOptions, total=False):
    algorithm: str
    seed: int
    model: PathName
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
