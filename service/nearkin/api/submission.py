"""Reads a request for a job: its parameters, and its documents or the collection that has them."""

from typing import Any

import msgspec
from flask import request

from nearkin.api.service import service
from nearkin.api.uploads import Sent, within_limit
from nearkin.documents.intake import Intake, take_in
from nearkin.formats.archives import gunzip
from nearkin.formats.reading import decode_json, read_json_rows
from nearkin.formats.records import Records
from nearkin.schema.documents import FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters, parse_job


def read_submission(sent: Sent) -> tuple[JobParameters, Intake | None]:
    """The parameters come back with what the documents or the collection decide filled in."""
    # A file cannot carry parameters, so a request that has none beside its body has them inside it.
    is_json = request.mimetype in ("application/json", "application/x-www-form-urlencoded", "")
    is_envelope = not sent.options and (is_json or sent.upload.content.startswith(b'{"type"'))
    parameters, records = _read_envelope(sent.upload.content) if is_envelope else _read_file(sent)
    if (records is None) == (parameters.collection is None):
        raise Problem(Code.INVALID_PARAMETER, "`documents`: Send either these or a `collection`, and not both.")

    intake = None if records is None else take_in(records, parameters)
    if intake is None:
        parameters, size = _on_collection(parameters)
    else:
        parameters, size = parameters.model_copy(update={"text_fields": intake.text_fields}), len(intake.ids)
    if not size:
        source = "documents" if intake else "collection"
        raise Problem(Code.INVALID_PARAMETER, f"`{source}`: There are no documents. A job needs at least one.")
    parameters.check_size(size, service().settings.max_result_cells)
    return parameters, intake


def _read_envelope(content: bytes) -> tuple[JobParameters, Records | None]:
    if request.content_encoding == "gzip":
        content = gunzip(content, service().settings.max_unpacked_bytes)
    members = decode_json(content, dict[str, msgspec.Raw])
    documents = members.pop("documents", msgspec.Raw(b"null"))
    parameters = parse_job({name: decode_json(bytes(value), Any) for name, value in members.items()})
    if (opening := bytes(memoryview(documents)[:1])) == b"n":
        return parameters, None
    if opening != b"[":
        raise Problem(Code.INVALID_PARAMETER, "`documents`: It should be a list of strings or objects.")
    records = within_limit(read_json_rows(msgspec.json.decode(documents, type=list[msgspec.Raw]), "documents"))
    return parameters, records


def _read_file(sent: Sent) -> tuple[JobParameters, Records | None]:
    options = dict(sent.options)
    file_options = FileOptions.parse({name: options.pop(name) for name in FileOptions.model_fields if name in options})
    parameters = parse_job(options, typed=False)
    if parameters.collection and not sent.upload.content:
        return parameters, None
    return parameters, sent.records(file_options, parameters)


def _on_collection(parameters: JobParameters) -> tuple[JobParameters, int]:
    """A job takes the collection's text fields and vectorizer, unless it brings its own."""
    assert parameters.collection
    collection = service().collections.get(parameters.collection)
    if parameters.id_field not in (None, collection.id_field or "id"):
        raise Problem(Code.INVALID_PARAMETER, "`id_field`: A collection's documents have their ids. Leave it out.")
    settings: dict[str, Any] = {
        "id_field": collection.id_field,
        "text_fields": parameters.text_fields or collection.text_fields,
    }
    if "vectorizer" not in parameters.model_fields_set:
        settings["vectorizer"] = collection.vectorizer
    return parameters.model_copy(update=settings), collection.documents
