"""The Python client of a running service."""

from nearkin.client.client import Client
from nearkin.client.collections import Collection
from nearkin.client.errors import NearkinError
from nearkin.client.jobs import Job
from nearkin.client.models import Model
from nearkin.client.tables import Table

__all__ = ["Client", "Collection", "Job", "Model", "NearkinError", "Table"]
