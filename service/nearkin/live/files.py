"""The folder of sealed indexes. All of it can be rebuilt from the store, and so may be deleted at any time.

Run as a program, this builds one. A large build would otherwise hold the API's GIL, and swell its memory.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from nearkin.analyses.match.saved import MATCHER_FORMAT
from nearkin.engine.cache import CACHE_FOLDER
from nearkin.engine.team import Team
from nearkin.live.sealed import Sealed, read_sealed, seal, write_sealed
from nearkin.live.views import View
from nearkin.schema.errors import Code, Problem
from nearkin.settings import Settings, usable_cores
from nearkin.store.collections import Collections, State
from nearkin.store.connection import Store
from nearkin.store.disks import naming_a_full_disk, require_disk_room

LARGE_BYTES = 8 << 20
UNUSED_SECONDS = 7 * 86400
"""After so long, the index for a matcher is removed. Each new choice of fields would otherwise leave one behind."""


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class IndexName(NamedTuple):
    """What an index file's name says."""

    stem: str
    sequence: int
    stamp: str

    @classmethod
    def of(cls, path: Path) -> "IndexName":
        stem, sequence, stamp, *_ = *path.stem.split("-"), ""  # before store format 2, a name had no stamp
        return cls(stem, int(sequence), stamp)


class IndexFiles:
    def __init__(self, store: Store) -> None:
        self._store, self._collections, settings = store, Collections(store), store.settings
        self._root = settings.index_dir or settings.cache_dir / "indexes" / _digest(settings.redis_url)

    def open(self, view: View, state: State, oldest: int) -> tuple[Sealed, str] | None:
        """Gives one sealed at `oldest` or later, built if there is none, and its stamp. None says to look again."""
        folder = self._view_folder(view)
        try:
            with naming_a_full_disk(self._root):
                self._root.mkdir(0o700, parents=True, exist_ok=True)  # the files hold users' documents
                folder.mkdir(parents=True, exist_ok=True)
                with FileLock(folder / "lock"):
                    if not (path := self._usable(view, state, oldest)):
                        self._build_somewhere(view, state)
                        path = self._usable(view, state, oldest)  # none if the collection changed its identity
                    return (read_sealed(path), IndexName.of(path).stamp) if path else None
        except FileNotFoundError as error:
            if not Path(error.filename or "").is_relative_to(folder):
                raise
            return None  # the folder was removed meanwhile, most often with its collection

    def build(self, view: View) -> None:
        team, folder = Team(usable_cores()), self._view_folder(view)
        with self._collections.pinned(view.name) as state, naming_a_full_disk(self._root):
            sealed = seal(state.snapshot.pieces(), state.sequence, state.collection, view, folder, team)
        draft = folder / f"{os.getpid()}.draft"
        try:
            with naming_a_full_disk(self._root):
                require_disk_room(self._root, _bytes_in(sealed))
                write_sealed(sealed, draft)
                path = draft.rename(folder / f"{self._stem(state)}-{state.sequence}-{state.stamp}.index")
        finally:
            draft.unlink(missing_ok=True)
        for other in {*folder.glob("*.index"), *folder.glob("*.draft")} - {path}:
            other.unlink(missing_ok=True)

    def mark_in_use(self, view: View) -> None:
        """Tells this machine's other processes that the view is being looked up, and what it reads."""
        with suppress(OSError):
            mark = self._view_folder(view) / "in-use"
            mark.touch()
            if not mark.stat().st_size:
                mark.write_bytes(msgspec.json.encode(view))

    def views_in_use(self, name: str, seconds: float) -> list[View]:
        views = []
        for folder in self._view_folders(name):
            with suppress(OSError, msgspec.DecodeError):
                if _age(mark := folder / "in-use") < seconds:
                    views.append(msgspec.json.decode(mark.read_bytes(), type=View))
        return views

    def remove(self, name: str) -> None:
        shutil.rmtree(self._folder(name), ignore_errors=True)

    def folders(self) -> set[Path]:
        return set(self._root.glob("[0-9a-f]" * 24))

    def remove_stale(self, folders: set[Path], names: Iterable[str]) -> None:
        """Removes the folders of collections that are gone, and the files that hold deleted text."""
        known = {self._folder(name): name for name in names}
        for folder in folders:
            if folder not in known:
                shutil.rmtree(folder, ignore_errors=True)
                continue
            for own in self._view_folders(known[folder]):
                with suppress(OSError):
                    self._remove_stale_files(known[folder], own)
                    mark = own / "in-use"  # there is none where the build failed
                    if own != folder and _age(mark if mark.exists() else own) > UNUSED_SECONDS:
                        shutil.rmtree(own)

    def _remove_stale_files(self, name: str, folder: Path) -> None:
        """A process that has a file mapped goes on using it, so nothing is rebuilt until one needs to load it."""
        paths = list(folder.glob("*.index"))
        if paths and (state := self._collections.find_state(name, after=None)):
            for path in paths:
                is_old = _age(path) > self._store.settings.erase_seconds / 2
                stem, sequence, _ = IndexName.of(path)
                if stem != self._stem(state) or (sequence < state.last_death and is_old):
                    path.unlink()
        if drafts := list(folder.glob("*.draft")):
            with suppress(Timeout), FileLock(folder / "lock", blocking=False):  # so their builder has died
                for draft in drafts:
                    draft.unlink(missing_ok=True)

    def _build_somewhere(self, view: View, state: State) -> None:
        # An index is larger than its documents, so most builds that cannot fit need not start.
        batches = state.snapshot.batches
        size = sum(batch.bytes for batch in batches)
        require_disk_room(self._root, size * state.collection.documents // max(sum(each.rows for each in batches), 1))
        if size < LARGE_BYTES:
            return self.build(view)
        order = msgspec.json.encode([self._store.settings.model_dump(mode="json"), view])
        ran = subprocess.run([sys.executable, "-P", "-m", __name__], input=order, stdout=subprocess.PIPE, check=True)
        if ran.stdout:
            code, detail = msgspec.json.decode(ran.stdout)
            raise Problem(Code[code], detail)
        return None

    def _usable(self, view: View, state: State, oldest: int) -> Path | None:
        for path in self._view_folder(view).glob(f"{self._stem(state)}-*.index"):
            _, sequence, stamp = IndexName.of(path)
            if sequence >= oldest and self._collections.state_since(state.name, stamp, sequence):
                return path
        return None

    def _folder(self, name: str) -> Path:
        return self._root / _digest(name)

    def _view_folder(self, view: View) -> Path:
        """Each has its own lock, so that building one index keeps no other waiting."""
        folder = self._folder(view.name)
        # A matcher's index holds normalized values, so it is of no use under another format.
        return folder / f"{_digest(view.compared, MATCHER_FORMAT)}.view" if view.compared else folder

    def _view_folders(self, name: str) -> list[Path]:
        folder = self._folder(name)
        return [folder, *folder.glob("*.view")]

    def _stem(self, state: State) -> str:
        return _digest(state.identity, CACHE_FOLDER.name)  # another release may count words otherwise


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _bytes_in(value: Any) -> int:
    return sum(map(_bytes_in, value)) if isinstance(value, tuple) else np.asarray(value).nbytes


if __name__ == "__main__":
    settings, view = msgspec.json.decode(sys.stdin.buffer.read(), type=tuple[dict[str, Any], View])
    # A folder that was removed meanwhile is for the API to notice.
    with closing(Store(Settings(**settings))) as store, suppress(FileNotFoundError):
        try:
            IndexFiles(store).build(view)
        except Problem as problem:
            sys.stdout.buffer.write(msgspec.json.encode([problem.code.name, problem.detail]))
