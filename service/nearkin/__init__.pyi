from nearkin.client.client import Client, Collection, Job, Model, NearkinError, Table

__all__ = ["Client", "Collection", "Job", "Model", "NearkinError", "Table", "__version__"]
__version__: str
