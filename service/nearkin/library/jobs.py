"""One job with no service, from a verb's arguments to its result."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import Any, TypeVar

from nearkin.analyses.model import Model
from nearkin.engine.team import Team
from nearkin.interface.answers import answers_of
from nearkin.interface.encoding import Fields, as_query, given
from nearkin.interface.errors import public_errors
from nearkin.interface.progress import Watcher
from nearkin.interface.records import records_of
from nearkin.library.catalog import FileCatalog
from nearkin.library.model_files import is_path, require_savable, save_model
from nearkin.library.results import HeldResult, table_query
from nearkin.schema.documents import AgainstFileOptions, FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.job_types import parse_job
from nearkin.schema.similarity import SENT
from nearkin.settings import usable_cores
from nearkin.usecases.preparing import JobRequest, OtherSide
from nearkin.usecases.running import LoadedJob, load_job, run_job

Outcome = TypeVar("Outcome")
_WATCH_SECONDS = 0.1
_STOP_SECONDS = 1.0


class InProcessJob:
    """Checks its parameters when it is made, before any document is read."""

    @public_errors()
    def __init__(self, type: str, parameters: dict[str, Any], fields: Fields | None = None) -> None:
        values = given({**parameters, "type": type})
        _refuse_service_options(values)
        if "answers" in values:
            values["answers"] = answers_of(values["answers"])
        self._against, earlier = values.pop("against", None), values.pop("from_job", None)
        if earlier is not None and not isinstance(earlier, HeldResult):
            detail = "With no service, it takes the result of an earlier call, and no job's id."
            raise Problem(Code.INVALID_PARAMETER, f"`from_job`: {detail}")
        self._catalog = FileCatalog(earlier.results if earlier else None)

        # As text, which is how the client sends them, so that both accept the very same.
        markers = {"against": None if self._against is None else SENT, "from_job": "earlier" if earlier else None}
        texts = as_query(values | markers)
        self._file_options = FileOptions.parse({name: texts.pop(name, None) for name in FileOptions.model_fields})
        self._against_options = AgainstFileOptions.take_from(texts, self._against is not None)
        # The schema knows a model only by a name.
        path = {name: texts[name] for name in ("model", "matcher") if is_path(texts.get(name, ""))}
        self._job = parse_job(texts | dict.fromkeys(path, "file"), typed=False).model_copy(update=path)
        if saved := self._job.saves_model():
            require_savable(saved.name)
        self._fields = table_query(fields).fields
        self._model: Model | None = None

    def load(self, documents: Any) -> LoadedJob:
        job, against = self._job, None
        if self._against is not None:
            name = os.fspath(self._against) if isinstance(self._against, str | os.PathLike) else None
            against = OtherSide(name, lambda choice: records_of(self._against, choice, self._against_options))
        is_alone = not (against or job.reads_model())
        read = None if documents is None else lambda: records_of(documents, job, self._file_options, is_alone=is_alone)
        return load_job(JobRequest(job, read, against), self._catalog)

    @public_errors()
    def run(self, documents: Any, watch: Watcher | None) -> HeldResult:
        loaded = self.load(documents)
        results, self._model = _watched(lambda team: run_job(loaded, team), watch or (lambda share: None))
        return HeldResult(results, self._fields)

    @public_errors()
    def save_model(self) -> None:
        """Saves the model that `run` has made, if the job names one. Until now, nothing has been written."""
        if (saved := self._job.saves_model()) and self._model:
            save_model(saved.name, self._model.about, self._model.content)


def _refuse_service_options(values: dict[str, Any]) -> None:
    named = [name for name in ("collection", "webhook") if name in values] + ["wait"] * (not values.pop("wait", True))
    if named:
        raise Problem(Code.INVALID_PARAMETER, f"`{named[0]}`: It needs a service. Use a `Client`, or leave it out.")


def _watched(work: Callable[[Team], Outcome], watch: Watcher) -> Outcome:
    """Works on another thread, since Python takes no Ctrl-C inside compiled code. `watch` is called on this one."""
    outcome, is_stopped, done = Future[Outcome](), threading.Event(), 0.0

    def report(share: float) -> None:
        nonlocal done
        if is_stopped.is_set():
            raise CancelledError
        done = max(done, share)

    def attempt() -> None:
        try:
            outcome.set_result(work(Team(usable_cores(), report)))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=attempt, name="nearkin", daemon=True)
    thread.start()
    try:
        while not wait([outcome], _WATCH_SECONDS).done:
            watch(done)
    finally:
        is_stopped.set()
        thread.join(_STOP_SECONDS)  # a step that takes longer ends by itself, at its next report
    if not outcome.exception():
        watch(1.0)
    return outcome.result()
