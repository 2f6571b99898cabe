"""Nearkin: exact, fast document similarity and clustering."""

from importlib import import_module

__all__ = ["Client", "Collection", "Job", "Model", "NearkinError", "Table", "__version__"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """The service imports this package too, and should not pay for the client. `__init__.pyi` has the types."""
    if name not in __all__:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module("nearkin.client.client"), name)
