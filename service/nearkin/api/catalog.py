"""The service's collections, jobs and models, as the use cases see them."""

from collections.abc import Callable
from contextlib import ExitStack

from nearkin.analyses.model import Model
from nearkin.api.loaded_models import loaded_model
from nearkin.api.service import Service
from nearkin.documents.preparation import StoredDocuments
from nearkin.store.collections import State
from nearkin.usecases.catalog import About, EarlierJob


class StoreCatalog(ExitStack):
    """Serves one request. A collection stays readable as it was first seen, until the `with` block ends."""

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self.seen: list[State] = []

    def collection(self, name: str) -> StoredDocuments:
        self.seen.append(state := self.enter_context(self._service.collections.pinned(name)))
        return StoredDocuments(state.collection, state.snapshot.pieces, state.snapshot.sampled_pieces)

    def job(self, id: str) -> EarlierJob:
        parameters, snapshot = self._service.jobs.source(id)
        return EarlierJob(parameters, snapshot.count(), snapshot.pieces, snapshot.sampled_pieces)

    def has_model(self, name: str) -> bool:
        return self._service.models.find(name) is not None

    def describe_model(self, name: str) -> About:
        return self._service.models.get(name).described()

    def load_model(self, name: str) -> Model:
        return loaded_model(self._service, name)

    def change_model(self, name: str, change: Callable[[About], About]) -> About:
        models = self._service.models
        while True:  # a round fails only because another change has succeeded
            record = models.get(name)
            if models.change(record, about := change(record.about)):
                return record.described() | about
