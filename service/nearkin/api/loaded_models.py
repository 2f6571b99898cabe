"""Keeps the models that were used last in memory, so that a prediction reads only a model's small record."""

import copy
import threading

from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from nearkin.analyses.model import MATCHER, Model
from nearkin.api.service import Service
from nearkin.settings import usable_memory
from nearkin.store.blobs import rereading
from nearkin.store.models import ModelRecord

BUDGET_BYTES = min(2 << 30, usable_memory() // 4)


def loaded_model(service: Service, name: str) -> Model:
    """Its `about` is as the store has it now."""
    return rereading(lambda: _current(service, name))


def _current(service: Service, name: str) -> Model:
    record = service.models.get(name)
    model = copy.copy(_load(service, record))  # shares the arrays, and the vectorizer or the matcher
    object.__setattr__(model, "about", record.about)
    return model


def _size(model: Model) -> int:
    """The table and its arrays, the terms' hash table, and enough besides to bound the number of tiny models."""
    return min(BUDGET_BYTES, int(2 * model.content.nbytes + 128 * model.about["terms"] + (1 << 22)))


@cached(
    LRUCache(BUDGET_BYTES, _size),
    key=lambda service, record: hashkey(record.ref.blob),
    condition=threading.Condition(),
)
def _load(service: Service, record: ModelRecord) -> Model:
    model = Model(record.about, record.content(service.store))
    # Copies share only what has been computed.
    _ = model.matcher if record.about["kind"] == MATCHER else model.vectorizer
    return model
