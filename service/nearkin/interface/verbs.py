"""The user's verbs, one for each job type."""

from abc import ABC, abstractmethod
from typing import Any, Generic, Literal, TypeVar, Unpack

from nearkin.interface.options import (
    ClusterOptions,
    DuplicatesOptions,
    JobOptions,
    MatchOptions,
    NeighborsOptions,
    PredictOptions,
    Source,
    TrainOptions,
)
from nearkin.interface.results import Result
from nearkin.interface.saving import PathName

Ended = TypeVar("Ended", bound=Result)


class Verbs(ABC, Generic[Ended]):
    def vectorize(
        self, documents: Source = None, *, top_terms: int | None = None, **options: Unpack[JobOptions]
    ) -> Ended:
        """Gives each document's TF-IDF weights, or only those of its `top_terms` heaviest terms.

        `documents` are texts or dicts, a data frame or one of its columns, a path or an open file.
        The rows are `{id, terms}`, and the table `vocabulary` has `{term, df, idf}`.
        """
        return self.run("vectorize", documents, top_terms=top_terms, **options)

    def neighbors(
        self, documents: Source = None, *, k: int | None = None, **options: Unpack[NeighborsOptions]
    ) -> Ended:
        """Finds each document's `k` most similar documents (10 by default), among the others or in `against`.

        `documents` are texts or dicts, a data frame or one of its columns, a path or an open file.
        The rows are `{id, neighbors}`, best first. A frame has them as `neighbor_1`, `score_1` and so on.
        """
        return self.run("neighbors", documents, k=k, **options)

    def duplicates(
        self, documents: Source = None, *, threshold: float | None = None, **options: Unpack[DuplicatesOptions]
    ) -> Ended:
        """Finds the documents that repeat an earlier one, or one in `against`, from a cosine of `threshold` (0.9).

        `documents` are texts or dicts, a data frame or one of its columns, a path or an open file.
        The rows are `{id, duplicate_of, score, identical}`. The table `kept` has the documents without their
        duplicates, and there are also `groups`, `members`, `pairs` and `conflicts`.
        """
        return self.run("duplicates", documents, threshold=threshold, **options)

    def match(self, documents: Source = None, **options: Unpack[MatchOptions]) -> Ended:
        """Decides which records stand for the same thing, in one list or `against` another.

        `documents` are dicts or texts, a data frame or one of its columns, a path or an open file.
        The rows are `{id, entity, probability}`, or with `against` `{id, match, probability}`. There are also the
        tables `pairs`, `kept` and `review`. Fill in a column `match` in the last, and pass it back as `answers`.
        """
        return self.run("match", documents, **options)

    def cluster(
        self, documents: Source = None, *, k: int | Literal["auto"] | None = None, **options: Unpack[ClusterOptions]
    ) -> Ended:
        """Groups the documents into `k` topics, and labels each. By default it chooses `k` itself.

        `documents` are texts or dicts, a data frame or one of its columns, a path or an open file.
        The rows are `{id, cluster, label, score}`, and the table `clusters` describes the topics.
        """
        return self.run("cluster", documents, k=k, **options)

    def train(self, documents: Source = None, *, target: str, **options: Unpack[TrainOptions]) -> Ended:
        """Learns the field `target` from the text, and saves the model if `model` names it.

        `documents` are dicts, a data frame, a path or an open file. `summary["metrics"]` says how well it did.
        """
        return self.run("train", documents, target=target, **options)

    def predict(self, documents: Source = None, *, model: PathName, **options: Unpack[PredictOptions]) -> Ended:
        """Applies a `model` that `train` or `cluster` saved.

        `documents` are texts or dicts, a data frame or one of its columns, a path or an open file.
        The rows are `{id, prediction}`, and more.
        """
        return self.run("predict", documents, model=model, **options)

    @abstractmethod
    def run(self, type: str, documents: Source = None, **options: Any) -> Ended:
        """Runs a job of any type."""
