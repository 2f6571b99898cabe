"""Writes a file whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nearkin.client.errors import NearkinError

FORMATS = {".csv": "csv", ".xlsx": "xlsx", ".ndjson": "ndjson", ".jsonl": "ndjson", ".html": "html", ".npz": "npz"}
PathName = str | os.PathLike[str]


def format_of(path: PathName) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        detail = f"The extension of {Path(path).name!r} picks the format, and should be one of {', '.join(FORMATS)}."
        raise NearkinError("unsupported_format", detail)
    return FORMATS[suffix]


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
