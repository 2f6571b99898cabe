"""A file whose content is sent as it is written."""

import io
from typing import Any


class Outbox(io.RawIOBase):
    """It cannot seek, so a writer never goes back to what has been sent."""

    def __init__(self) -> None:
        self.unsent: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.unsent.append(bytes(content))
        return len(self.unsent[-1])

    def emptied(self) -> bytes:
        content, self.unsent = b"".join(self.unsent), []
        return content
