"""Raises the service's problems as the client does."""

from collections.abc import Iterator
from contextlib import contextmanager

from nearkin.interface.errors import NearkinError
from nearkin.schema.errors import Problem


@contextmanager
def public_errors(kind: type[NearkinError] = NearkinError) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise kind(problem.code.name.lower(), problem.detail, problem.code.status) from None
