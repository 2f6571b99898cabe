"""Upgrades a store of format 1, when a script meets one.

One script raises the format, after which an older release refuses the store. Then each collection gets its id index
in one script more, when it is first used or a worker comes to it. So any number of processes may do this at once,
and may be killed at any point. Batches, models and results are read as they are.
"""

from contextlib import suppress

from nearkin.store.batches import Snapshot, decode_batches
from nearkin.store.blobs import BlobGoneError, drafting
from nearkin.store.connection import Store
from nearkin.store.ids import IdIndex, entries_in


def upgrade(store: Store, collection: str | None) -> None:
    """Upgrades the store itself or, after that, one collection."""
    if collection is None:
        store.run("upgrade_store", slow=True, upgrading=True)
        return
    record = store.run("collection_read", name=collection, after=0, upgrading=True).get("collection")
    if record and "stamp" not in record:
        with suppress(BlobGoneError), drafting(store) as draft:  # it was deleted, or another process was quicker
            entries = entries_in(Snapshot(store, decode_batches(record["batches"])).pieces())
            runs = IdIndex(store, {}).drafted_with(draft, entries)
            draft.flush()
            store.run("upgrade_collection", name=collection, uuid=record["uuid"], runs=runs, documents=len(entries))
