"""What every reader gives: each document as JSON, and where it stood in the upload."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Records:
    rows: list[bytes]
    """Each document's JSON, in UTF-8 and on one line. `nearkin.documents` parses, and so checks, it."""

    place: Callable[[int], str]
    """Names a row for a message as its sender would look for it: "line 7", "row 12", "documents[3]"."""

    columns: list[str] | None = None
    """A table's header. None where each document has fields of its own, as in JSON."""
