"""Nearkin: exact, fast document similarity and clustering."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Client", "Collection", "Job", "Model", "NearkinError", "Table", "__version__"]
__version__ = "0.1.0"

if TYPE_CHECKING:
    from nearkin.client.client import Client, Collection, Job, Model, NearkinError, Table
else:

    def __getattr__(name):
        """The service and the commands import this package too, and should not pay for the client."""
        if name not in __all__:
            raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
        return getattr(import_module("nearkin.client.client"), name)
