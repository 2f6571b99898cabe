"""The list of routes. Flask, the key check and the OpenAPI document all follow from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar

from pydantic import BaseModel

from nearkin.schema.base import Parameters

View = TypeVar("View", bound=Callable[..., Any])
Model = type[BaseModel]


class Access(Enum):
    PUBLIC = auto()
    SITE = auto()
    """As READ, and open also to the site keys of the collection `name`, and to pages from the CORS origins."""
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Route:
    method: str
    rule: str
    view: Callable[..., Any]
    access: Access
    answers: Mapping[int, Any] = field(default_factory=dict)
    """For each status: the type of its JSON, or a media type. A route with none is left out of the OpenAPI document."""
    query: type[Parameters] | None = None
    """Parsed, and passed to the view as `query`."""
    body: Any = None
    """The type of a JSON body. The view reads it."""
    file_options: Sequence[Model] = ()
    """If the body may be a file: the parameters that then come in the query string or the form."""
    headers: Sequence[str] = ()


ROUTES: list[Route] = []


def route(method: str, rule: str, access: Access | None = None, **description: Any) -> Callable[[View], View]:
    """By default a read key may GET, and nothing else. The view's docstring describes it to users."""

    def register(view: View) -> View:
        default = Access.READ if method == "GET" else Access.WRITE
        ROUTES.append(Route(method, rule, view, access or default, **description))
        return view

    return register
