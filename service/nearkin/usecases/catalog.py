"""Where the things are that a request can name: in the service's store, or on this machine."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from nearkin.analyses.model import Model
from nearkin.documents.preparation import Pieces, StoredDocuments
from nearkin.schema.jobs import JobParameters

About = dict[str, Any]


class EarlierJob(NamedTuple):
    parameters: JobParameters
    documents: int
    pieces: Pieces
    sampled_pieces: Pieces


class Catalog(Protocol):
    """A name that it does not have is a `Problem`."""

    def collection(self, name: str) -> StoredDocuments: ...

    def job(self, id: str) -> EarlierJob: ...

    def has_model(self, name: str) -> bool: ...

    def describe_model(self, name: str) -> About:
        """Gives the model's `about`, with its name and its origin."""

    def load_model(self, name: str) -> Model: ...

    def change_model(self, name: str, change: Callable[[About], About]) -> About:
        """Replaces the model's `about`, and describes the changed model."""
