"""The folder of sealed indexes. All of it can be rebuilt from Redis, and so may be deleted at any time.

Run as a program, this builds one. A large build would otherwise hold the API's GIL, and swell its memory.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from nearkin.engine.cache import CACHE_FOLDER
from nearkin.engine.team import Team
from nearkin.live.sealed import Sealed, read_sealed, seal, write_sealed
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Problem
from nearkin.settings import Settings, usable_cores
from nearkin.store.collections import Collections, State
from nearkin.store.connection import Store

LARGE_BYTES = 8 << 20


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class IndexFiles:
    def __init__(self, store: Store) -> None:
        self._store, settings = store, store.settings
        self._root = settings.index_dir or settings.cache_dir / "indexes" / _digest(settings.redis_url)

    def open(self, state: State, oldest: int) -> Sealed | None:
        """One sealed at `oldest` or later, built if there is none. None if the caller should look again."""
        folder = self._folder(state.name)
        self._root.mkdir(0o700, parents=True, exist_ok=True)  # the files hold users' documents
        try:
            folder.mkdir(exist_ok=True)
            with FileLock(folder / "lock"):
                if not self._newest(state, oldest):
                    self._build_somewhere(state)
                path = self._newest(state, oldest)  # none if the collection changed its identity
                return read_sealed(path) if path else None
        except FileNotFoundError as error:
            if not Path(error.filename or "").is_relative_to(folder):
                raise
            return None  # the folder was removed meanwhile, most often with its collection

    def build(self, name: str) -> None:
        team = Team(usable_cores())
        with Collections(self._store).pinned(name) as state:
            documents = state.snapshot.documents(team)
        fields = TextField.parse_all(state.collection.text_fields)
        sealed = seal(documents, state.sequence, fields, state.collection.vectorizer, team)
        folder = self._folder(name)
        draft = folder / f"{os.getpid()}.draft"
        write_sealed(sealed, draft)
        with draft.open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave a whole file of zeros
        path = draft.rename(folder / f"{self._stem(state)}-{state.sequence}.index")
        for other in {*folder.glob("*.index"), *folder.glob("*.draft")} - {path}:
            other.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        shutil.rmtree(self._folder(name), ignore_errors=True)

    def folders(self) -> set[Path]:
        return set(self._root.glob("[0-9a-f]" * 24))

    def remove_others(self, folders: set[Path], names: Iterable[str]) -> None:
        for folder in folders - set(map(self._folder, names)):
            shutil.rmtree(folder, ignore_errors=True)

    def _build_somewhere(self, state: State) -> None:
        if sum(batch.bytes for batch in state.snapshot.batches) < LARGE_BYTES:
            return self.build(state.name)
        order = msgspec.json.encode([self._store.settings.model_dump(mode="json"), state.name])
        subprocess.run([sys.executable, "-P", "-m", __name__], input=order, check=True)
        return None

    def _newest(self, state: State, oldest: int) -> Path | None:
        paths = self._folder(state.name).glob(f"{self._stem(state)}-*.index")
        return next((path for path in paths if int(path.stem.rpartition("-")[2]) >= oldest), None)

    def _folder(self, name: str) -> Path:
        return self._root / _digest(name)

    def _stem(self, state: State) -> str:
        return _digest(state.identity, CACHE_FOLDER.name)  # another release may count words otherwise


if __name__ == "__main__":
    settings, name = msgspec.json.decode(sys.stdin.buffer.read())
    # A collection that was deleted meanwhile is for the API to notice.
    with closing(Store(Settings(**settings))) as store, suppress(Problem, FileNotFoundError):
        IndexFiles(store).build(name)
