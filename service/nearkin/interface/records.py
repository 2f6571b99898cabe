"""Reads documents in any form that a verb takes. Frames and texts go straight to Arrow."""

from typing import Any

import pyarrow as pa

from nearkin.formats.json_text import json_texts, whole
from nearkin.formats.reading import Upload, read_upload
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool
from nearkin.formats.table_reader import read_table
from nearkin.formats.workspace import Workspace
from nearkin.interface.bodies import body_of, is_frame
from nearkin.interface.frames import table_of, texts_of
from nearkin.schema.documents import FieldChoice, FileOptions
from nearkin.settings import limits

_PLACE = "documents[{}]".format


def records_of(documents: Any, choice: FieldChoice, options: FileOptions, *, is_alone: bool = False) -> Records:
    """A job `is_alone` if it has no model and no other side, from which it could take the names of its fields."""
    if options == FileOptions():  # otherwise the readers of files refuse the options
        if is_frame(documents):
            return read_table(table_of(documents), choice.field_names())
        if (texts := texts_of(documents)) is not None:
            if is_alone and not choice.named_fields():
                return Records.of_table(pa.table({"text": texts}), _PLACE)
            # A column has one name, whereas a bare string stands for whichever field holds the text.
            return Records.of_json(json_texts(whole(texts)), _PLACE)
    with body_of(documents) as body:
        body.file.seek(0)
        content = Spool(Workspace(), [body.file.read()])
    upload = Upload(body.media_type, "", options.encoding, options.sheet, choice.field_names())
    return read_upload(content, upload, limits().max_unpacked_bytes).whole()
