"""What the routes work with, wired in one place."""

import threading

from flask import current_app

from nearkin.api.rate_limit import RateLimit
from nearkin.api.shared_flag import SharedFlag
from nearkin.api.turns import Turns
from nearkin.formats.workspace import MemoryBudget
from nearkin.live.indexes import LiveIndexes
from nearkin.settings import Settings, usable_cores
from nearkin.store.collections import Collections
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs
from nearkin.store.metrics import Metrics
from nearkin.store.models import Models
from nearkin.usecases.small_writes import SmallWrites


class Service:
    def __init__(self, settings: Settings, is_warm: SharedFlag | None = None) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.jobs = Jobs(self.store)
        self.collections = Collections(self.store)
        self.models = Models(self.store)
        self.metrics = Metrics(self.store)
        self.rate_limit = RateLimit(settings.max_requests_per_second)
        self.budget = MemoryBudget(settings.request_memory_bytes // settings.api_processes)
        self.is_warm = is_warm or SharedFlag()
        self.turns = Turns(max(1, usable_cores() // 2), settings.api_threads)
        # Unlike a stalled connection, a long poll is never dropped for a new one. So some must stay free.
        self.long_polls = threading.Semaphore(settings.api_connections * 3 // 4)
        self.indexes = LiveIndexes(self.store)
        self.small_writes = SmallWrites(self.store)


def service() -> Service:
    current: Service = current_app.extensions["nearkin"]
    return current
