"""Parameters and documents, from a JSON body, a file or a form."""

import hashlib
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import msgspec
from flask import request
from pydantic import Field
from werkzeug.formparser import FormDataParser

from nearkin.api.body import read_body
from nearkin.api.guards import bearer_key
from nearkin.api.service import service
from nearkin.formats.archives import gunzip
from nearkin.formats.reading import Upload, decode_json, read_json_rows, read_upload
from nearkin.formats.records import Records
from nearkin.formats.upload import check_separators
from nearkin.schema.base import single_values
from nearkin.schema.documents import FieldChoice, FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.store.connection import Idempotency

DOCUMENTS = (
    list[str | dict[str, Any] | None],
    Field(None, examples=[["red fox", {"id": "a", "text": "red hen"}]]),
)
"""The `documents` of a JSON body, for the OpenAPI document."""
_ARRAY_START = re.compile(rb"\s*\[")
Choice = TypeVar("Choice", bound=FieldChoice, covariant=True)


class Parser(Protocol[Choice]):
    def __call__(self, values: dict[str, Any], /, *, typed: bool) -> Choice: ...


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

    def records(self, options: FileOptions, wanted_columns: tuple[str, ...]) -> Records:
        encoding = options.encoding or self.upload.encoding
        upload = replace(self.upload, encoding=encoding, sheet=options.sheet, wanted_columns=wanted_columns)
        return _within_limit(read_upload(upload, service().settings.max_unpacked_bytes))

    def parameters_and_documents(self, parse: Parser[Choice]) -> tuple[Choice, Callable[[], Records] | None]:
        """From a JSON object with `documents` among the parameters, or from a file with the parameters beside it."""
        # Without a `Content-Type`, curl says that it sends a form.
        is_json = request.mimetype in ("application/json", "application/x-www-form-urlencoded", "")
        if is_json and not self.options:
            content = self.upload.content
            if request.content_encoding == "gzip":
                content = gunzip(content, service().settings.max_unpacked_bytes)
            if not _ARRAY_START.match(content):
                check_separators(content, service().settings.max_unpacked_bytes)
                return _read_envelope(content, parse)
        options = dict(self.options)
        file_options = FileOptions.parse(
            {name: options.pop(name) for name in FileOptions.model_fields if name in options}
        )
        parameters = parse(options, typed=False)
        if "collection" in options and not self.upload.content:
            return parameters, None
        return parameters, lambda: self.records(file_options, parameters.field_names())


def _read_envelope(content: bytes, parse: Parser[Choice]) -> tuple[Choice, Callable[[], Records] | None]:
    members = decode_json(content, dict[str, msgspec.Raw])
    documents = members.pop("documents", msgspec.Raw(b"null"))
    parameters = parse({name: decode_json(bytes(value), Any) for name, value in members.items()}, typed=True)
    opening = bytes(memoryview(documents)[:1])
    if opening == b"n":
        return parameters, None
    if opening != b"[":
        raise Problem(Code.INVALID_PARAMETER, "`documents`: It should be a list of strings or objects.")
    return parameters, lambda: _within_limit(read_json_rows(documents, "documents"))


def _within_limit(records: Records) -> Records:
    limit = service().settings.max_documents
    if len(records) > limit:
        detail = f"{len(records):,} documents pass the limit of {limit:,} (NEARKIN_MAX_DOCUMENTS)."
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
    body = read_body()
    check_separators(body, service().settings.max_unpacked_bytes)
    return decode_json(body or b"{}", kind)
