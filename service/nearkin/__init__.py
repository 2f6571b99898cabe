"""Nearkin: exact, fast document similarity and clustering.

The verbs, such as `nearkin.duplicates(frame)`, run in this process. `Client` has the same verbs, on a service.
"""

from importlib import import_module

__version__ = "0.1.0"

# No submodule may have one of these names, since importing it would replace the attribute.
_HOMES = {
    **dict.fromkeys(["vectorize", "neighbors", "duplicates", "match", "cluster", "train", "predict"], "library.verbs"),
    "Client": "client.client",
    "Collection": "client.collections",
    "Job": "client.jobs",
    "Model": "client.models",
    "NearkinError": "interface.errors",
    "Result": "interface.results",
    "Table": "interface.tables",
    "Vectorizer": "library.vectorizer",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> object:
    """Imports a name when it is first used, so that nobody pays for the others. `__init__.pyi` has the types."""
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
