"""Nearkin: exact, fast document similarity and clustering."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin.client import Client, NearkinError

__all__ = ["Client", "NearkinError", "__version__"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """The service and the commands import this package too, and should not pay for the client."""
    if name in __all__:
        return getattr(import_module("nearkin.client"), name)
    raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
