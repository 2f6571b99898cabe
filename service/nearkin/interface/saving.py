"""Writes a file whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nearkin.interface.errors import NearkinError

FORMATS = {f".{name}": name for name in ("csv", "xlsx", "ndjson", "parquet", "arrow", "npz", "html")} | {
    ".jsonl": "ndjson",
    ".feather": "arrow",
}
PathName = str | os.PathLike[str]


def format_of(path: PathName) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        detail = f"The extension of {Path(path).name!r} picks the format, and should be one of {', '.join(FORMATS)}."
        raise NearkinError("unsupported_format", detail)
    return FORMATS[suffix]


def require_writable(path: Path) -> None:
    """Refuses before the work what would fail after it."""
    target = path.expanduser().resolve()
    if target.exists() and not target.is_file():
        reason = "it is not a file"
    elif not target.parent.is_dir():
        reason = "there is no such folder"
    elif not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        reason = "permission denied"
    else:
        return
    raise NearkinError("invalid_parameter", f"Cannot write {path}: {reason}.")


@contextmanager
def replacing(path: PathName) -> Iterator[IO[bytes]]:
    """Until the block has ended well, what stood at `path` stays."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".nearkin-{uuid.uuid4().hex[:12]}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
