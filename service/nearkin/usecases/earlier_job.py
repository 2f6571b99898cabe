"""The documents that `from_job` stands for."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import pyarrow as pa

from nearkin.documents.fields import key_for
from nearkin.documents.preparation import StoredDocuments
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.formats.columns import common_type
from nearkin.formats.overlap import grouped
from nearkin.formats.pieces import COPIES, Piece, RecordPieces
from nearkin.formats.records import Records, chunks_in
from nearkin.formats.spool import Spool
from nearkin.formats.workspace import Workspace
from nearkin.schema.collections import Collection
from nearkin.schema.documents import TextField
from nearkin.schema.jobs import JobParameters
from nearkin.schema.vectorizer import Vectorizer
from nearkin.usecases.catalog import EarlierJob


def documents_of(
    earlier: EarlierJob, job: JobParameters, workspace: Workspace | None
) -> tuple[JobParameters, StoredDocuments | Survey]:
    """Shares the documents, as those of a collection, unless they must be taken in anew to get other ids."""
    before = earlier.parameters
    # The field that the new job learns, or groups by, must not be a part of its text.
    not_text = list(job.other_fields().values())
    inherited = [each for each in before.text_fields or [] if not key_for(TextField.parse(each).name, not_text)]
    id_field = before.id_field if job.id_field is None else job.id_field
    text_fields = job.text_fields or (None if job.reads_model() else inherited or None)  # a model brings its own
    job = job.model_copy(update={"id_field": id_field, "text_fields": text_fields if job.reads_text else None})
    if id_field != before.id_field or (job.reads_text and not (text_fields or inherited)):
        return job, Survey(_in_pieces(earlier.pieces(), workspace) if workspace else records_in(earlier.pieces()))
    settings: dict[str, Any] = {"id_field": id_field, "text_fields": inherited, "vectorizer": Vectorizer()}
    collection = Collection.model_construct(documents=earlier.documents, **settings)
    return job, StoredDocuments(collection, earlier.pieces, earlier.sampled_pieces)


def records_in(pieces: Iterable[pa.Table], start: int = 0) -> Records:
    """Gives stored documents as if they had just been read."""
    rows = Documents.concat(pieces).table["document"]
    return Records(rows, chunks_in(rows), lambda row: f"documents[{start + row}]")


def _in_pieces(stored: Iterable[pa.Table], workspace: Workspace) -> RecordPieces:
    """Copies the documents to a spool, from where intake may read them more than once."""
    spool, start = Spool(workspace), 0
    kinds, groups = dict[bytes, pa.DataType](), list[tuple[int, list[slice], int]]()
    for tables in grouped(filter(len, stored), workspace.piece_bytes):
        kinds |= {table.schema.serialize().to_pybytes(): table["document"].type for table in tables}
        groups.append((sum(table.nbytes for table in tables), list(map(spool.put, tables)), start))
        start += sum(map(len, tables))
    kind = common_type(list(kinds.values()))

    def read(places: list[slice], start: int) -> Records:
        return records_in((Documents(table).as_type(kind).table for table in spool.tables(places)), start)

    return RecordPieces(workspace, [Piece(COPIES * size, partial(read, own, at)) for size, own, at in groups])
