from nearkin.client.client import Client as Client
from nearkin.client.collections import Collection as Collection
from nearkin.client.jobs import Job as Job
from nearkin.client.models import Model as Model
from nearkin.interface.errors import NearkinError as NearkinError
from nearkin.interface.results import Result as Result
from nearkin.interface.tables import Table as Table
from nearkin.library.vectorizer import Vectorizer as Vectorizer
from nearkin.library.verbs import cluster as cluster
from nearkin.library.verbs import duplicates as duplicates
from nearkin.library.verbs import match as match
from nearkin.library.verbs import neighbors as neighbors
from nearkin.library.verbs import predict as predict
from nearkin.library.verbs import train as train
from nearkin.library.verbs import vectorize as vectorize

__version__: str
