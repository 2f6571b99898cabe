"""The one exception that the client and the library raise."""

from collections.abc import Iterator
from contextlib import contextmanager


class NearkinError(Exception):
    """`code` is the service's, or one of the client's own: `unreachable`, `bad_answer`, `timeout` and `canceled`.

    `status` is the HTTP status, where the service gave one or would have.
    """

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code = code
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return f"{self.detail} [{self.code}]"


@contextmanager
def public_errors(kind: type[NearkinError] = NearkinError) -> Iterator[None]:
    """Raises the service's problems as the client does."""
    from nearkin.schema.errors import Problem

    try:
        yield
    except Problem as problem:
        raise kind(problem.code.name.lower(), problem.detail, problem.code.status) from None
