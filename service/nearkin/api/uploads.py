"""Reads a request's body, whole or not at all."""

import hashlib
import io
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from flask import request
from gunicorn.http.errors import ParseException
from werkzeug.formparser import FormDataParser

from nearkin.api.guards import bearer_key
from nearkin.api.service import service
from nearkin.formats.reading import Upload, decode_json, read_upload
from nearkin.formats.records import Records
from nearkin.schema.base import single_values
from nearkin.schema.documents import FieldChoice, FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.store.connection import Idempotency


@dataclass(frozen=True)
class Sent:
    """A body, and the parameters that came beside it as text, in the query string or the form."""

    upload: Upload
    options: dict[str, str]

    def idempotency(self) -> Idempotency | None:
        """Keys are each caller's own. A multipart boundary may differ between two tries of one request."""
        key = request.headers.get("Idempotency-Key")
        if not key:
            return None
        fingerprint = hashlib.sha256(msgspec.json.encode([request.path, self.options], order="sorted"))
        fingerprint.update(self.upload.content)
        return Idempotency(
            hashlib.sha256(msgspec.json.encode([bearer_key(), key])).hexdigest(), fingerprint.hexdigest()
        )

    def records(self, options: FileOptions, choice: FieldChoice) -> Records:
        encoding = options.encoding or self.upload.encoding
        upload = replace(self.upload, encoding=encoding, sheet=options.sheet, wanted_columns=choice.field_names())
        return within_limit(read_upload(upload, service().settings.max_unpacked_bytes))


def within_limit(records: Records) -> Records:
    limit = service().settings.max_documents
    if len(records.rows) > limit:
        detail = f"{len(records.rows):,} documents pass the limit of {limit:,} (NEARKIN_MAX_DOCUMENTS)."
        raise Problem(Code.TOO_LARGE, f"{detail} Add them to a collection in several requests.")
    return records


def query_values() -> dict[str, str]:
    return single_values(request.args.items(multi=True))


def read_sent() -> Sent:
    body = read_body()
    if request.mimetype != "multipart/form-data":
        return Sent(Upload(body, request.mimetype, encoding=request.mimetype_params.get("charset")), query_values())
    try:
        parser = FormDataParser(lambda **_: io.BytesIO(), max_form_parts=1000, silent=False)  # type: ignore[arg-type]
        _, form, files = parser.parse(io.BytesIO(body), request.mimetype, len(body), request.mimetype_params)
    except ValueError as error:
        raise Problem(Code.MALFORMED_BODY, f"The multipart form cannot be read ({error}).") from None
    if [name for name, _ in files.items(multi=True)] != ["file"]:
        raise Problem(Code.INVALID_PARAMETER, "`file`: The form should have exactly one file, under this name.")
    file = files["file"]
    upload = Upload(file.read(), file.mimetype, file.filename or "", file.mimetype_params.get("charset"))
    return Sent(upload, single_values([*request.args.items(multi=True), *form.items(multi=True)]))


def read_json(kind: Any = dict[str, Any]) -> Any:
    """An empty body counts as an empty object."""
    return decode_json(read_body() or b"{}", kind)


def read_body() -> bytes:
    """Werkzeug's `get_data` cuts an oversize chunked body short, and takes an aborted one for whole."""
    limit, promised = service().settings.max_body_bytes, request.content_length
    too_large = Problem(
        Code.TOO_LARGE,
        f"The body passes the limit of {limit:,} bytes (NEARKIN_MAX_BODY_BYTES). Send it as gzip, or add the "
        "documents to a collection in several requests.",
    )
    if (promised or 0) > limit:
        raise too_large
    incomplete = Problem(
        Code.INCOMPLETE_BODY, "The upload broke off before its end. Nothing was stored. Send it again."
    )
    body = io.BytesIO()
    try:
        while piece := request.input_stream.read(1 << 20):
            body.write(piece)
            if body.tell() > limit:
                raise too_large
    except (OSError, ParseException):
        raise incomplete from None
    if promised is not None and body.tell() < promised:
        raise incomplete
    return body.getvalue()
