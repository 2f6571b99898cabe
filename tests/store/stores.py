"""Uses a store in this process, so that a test decides when merging and erasing happen."""

import json
import time
from contextlib import closing

import pyarrow as pa

from nearkin.documents.intake import take_in
from nearkin.formats.json_reader import read_json_rows
from nearkin.formats.table_reader import read_table
from nearkin.schema.documents import FieldChoice
from nearkin.schema.job_types import parse_job
from nearkin.settings import Settings
from nearkin.store.collections import Collections
from nearkin.store.connection import Store
from nearkin.store.erasure import erase_due
from nearkin.store.jobs import Jobs, Submission
from nearkin.store.writes import Writer
from nearkin.usecases.documents import for_keeping

CHOICE = FieldChoice(text_fields=["text"])


def opened(redis_url, storage=None, **settings):
    """`storage` is a folder or a URL."""
    url = storage.as_uri() if hasattr(storage, "as_uri") else storage
    return closing(Store(Settings(redis_url=redis_url, storage_url=url, erase_seconds=0.004, **settings)))


def intake_of(documents):
    return take_in(read_json_rows(json.dumps(documents).encode(), "documents"), CHOICE)


def posts(count, size=1000):
    return [{"id": row, "text": f"word{row % 7} marker{row}end".ljust(size)} for row in range(count)]


def write(store, name, documents, **options):
    return Writer(store, name).write(intake_of(documents), None, **options)


def write_table(store, name, columns):
    """Takes a data frame, or a dict of columns."""
    return Writer(store, name).write(for_keeping(take_in(read_table(pa.table(columns)), CHOICE)), None)


def remove(store, name, ids):
    return Writer(store, name).remove(pa.array(map(str, ids), pa.string()))


def as_dicts(documents):
    return [json.loads(text) for text in documents.json().to_pylist()]


def exported(store, name):
    return as_dicts(Collections(store).state(name).snapshot.documents())


def submit(store, documents=None, **parameters):
    job = parse_job({"type": "duplicates", "text_fields": ["text"], **parameters})
    return Jobs(store).submit(Submission(job, documents and intake_of(documents)), None)


def erase(store):
    """Does what workers would do in time."""
    while store.redis.keys("nearkin:erasures*"):
        erase_due(store)
    collect(store)


def collect(store):
    for _ in range(2 * bool(store.storage.url)):
        store.storage.collect(1)
        time.sleep(0.002)


def files_with(text, folder):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def blob_files(folder):
    return {path for path in folder.glob("*/*") if path.name != "store"}
