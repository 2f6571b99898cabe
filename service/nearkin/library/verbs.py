"""`nearkin.duplicates` and its kin. Nothing numeric is imported until one is called."""

from typing import Any

from nearkin.interface.encoding import Fields
from nearkin.interface.options import Source
from nearkin.interface.progress import Watcher, watcher_for
from nearkin.interface.results import Result
from nearkin.interface.verbs import Verbs


class Library(Verbs[Result]):
    def run(
        self,
        type: str,
        documents: Source = None,
        *,
        fields: Fields | None = None,
        progress: bool | Watcher = False,
        **parameters: Any,
    ) -> Result:
        from nearkin.library.blas import one_blas_thread
        from nearkin.library.jobs import InProcessJob

        job = InProcessJob(type, parameters, fields)
        with watcher_for(progress, type) as watch, one_blas_thread():
            result = job.run(documents, watch)
        job.save_model()
        return result


_LIBRARY = Library()
vectorize = _LIBRARY.vectorize
neighbors = _LIBRARY.neighbors
duplicates = _LIBRARY.duplicates
match = _LIBRARY.match
cluster = _LIBRARY.cluster
train = _LIBRARY.train
predict = _LIBRARY.predict
