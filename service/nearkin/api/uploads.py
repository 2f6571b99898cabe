"""Parameters and documents, from a JSON body, a file or a form."""

import io
import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar

import msgspec
from flask import request
from pydantic import Field
from werkzeug.formparser import MultiPartParser

from nearkin.api.body import body_pieces, read_body
from nearkin.api.fingerprint import Fingerprint
from nearkin.api.service import service
from nearkin.formats.archives import decompress
from nearkin.formats.detection import Format
from nearkin.formats.reading import Upload, decode_json, read_json_rows, read_upload
from nearkin.formats.records import Records
from nearkin.formats.upload import check_separators
from nearkin.schema.base import single_values
from nearkin.schema.documents import FieldChoice, FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.similarity import SENT
from nearkin.store.connection import Idempotency
from nearkin.usecases.preparing import OtherSide

DOCUMENTS = (
    list[str | dict[str, Any] | None],
    Field(None, examples=[["red fox", {"id": "a", "text": "red hen"}]]),
)
"""The `documents` of a JSON body, for the OpenAPI document."""
_ARRAY_START = re.compile(rb"\s*\[")
_EMPTY_ARRAY = re.compile(rb"\s*+\[\]\s*+")
Choice = TypeVar("Choice", bound=FieldChoice, covariant=True)


class Parser(Protocol[Choice]):
    def __call__(self, values: dict[str, Any], /, *, typed: bool) -> Choice: ...


@dataclass(frozen=True)
class Sent:
    """A request's files, and the parameters that came beside them as text, in the query string or the form.

    A body that is no form counts as `file`. Each file can be read once, so that its memory is then free.
    """

    files: dict[str, Upload]
    options: dict[str, str]
    idempotency: Idempotency | None

    def is_empty_array(self) -> bool:
        return bool(_EMPTY_ARRAY.fullmatch(self.files["file"].content))

    def take(self, name: str = "file") -> Upload:
        return self.files.pop(name)

    def records(self, options: FileOptions, wanted_columns: tuple[str, ...], name: str = "file") -> Records:
        encoding = options.encoding or self.files[name].encoding
        upload = replace(self.take(name), encoding=encoding, sheet=options.sheet, wanted_columns=wanted_columns)
        return _within_limit(read_upload(upload, service().settings.max_unpacked_bytes))

    def other_side(self) -> OtherSide | None:
        if "against" not in self.files:
            return None
        name = self.files["against"].filename
        return OtherSide(
            None if name == "against" else name,  # the client gives a list or a frame the name of its part
            lambda choice: self.records(FileOptions(), choice.field_names(), "against"),
        )

    def parameters_and_documents(self, parse: Parser[Choice]) -> tuple[Choice, Callable[[], Records] | None]:
        """From a JSON object with `documents` among the parameters, or from a file with the parameters beside it."""
        # Without a `Content-Type`, curl says that it sends a form.
        is_json = request.mimetype in ("application/json", "application/x-www-form-urlencoded", "")
        if is_json and not self.options:
            content = self.files["file"].content
            if request.content_encoding == "gzip":
                content = decompress(content, Format.GZIP, service().settings.max_unpacked_bytes)
            if not _ARRAY_START.match(content):
                check_separators(content, service().settings.max_unpacked_bytes)
                return _read_envelope(content, parse)
        options = dict(self.options)
        file_options = FileOptions.parse(
            {name: options.pop(name) for name in FileOptions.model_fields if name in options}
        )
        parameters = parse(options, typed=False)
        if "file" not in self.files or (options.keys() & {"collection", "from_job"} and not self.files["file"].content):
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


def read_sent(takes_against: bool = False) -> Sent:
    if request.mimetype == "multipart/form-data":
        return _read_form(takes_against)
    options, body = query_values(), io.BytesIO()
    with Fingerprint(options) as fingerprint:
        for piece in body_pieces():
            fingerprint.add(piece)
            body.write(piece)
    upload = Upload(body.getvalue(), request.mimetype, encoding=request.mimetype_params.get("charset"))
    return Sent({"file": upload}, options, fingerprint.idempotency())


def _read_form(takes_against: bool) -> Sent:
    """Each part goes from the connection straight into a buffer of its own."""
    parser = MultiPartParser(lambda **_: io.BytesIO(), max_form_parts=1000)  # type: ignore[arg-type]
    try:
        with closing(body_pieces()) as pieces:
            stream: Any = SimpleNamespace(read=lambda size: next(pieces, b""))
            form, parts = parser.parse(stream, request.mimetype_params.get("boundary", "").encode("ascii"), None)
    except ValueError as error:
        raise Problem(Code.MALFORMED_BODY, f"The multipart form cannot be read ({error}).") from None
    names = sorted(name for name, _ in parts.items(multi=True))
    if names != ["file"] and not (takes_against and names in (["against"], ["against", "file"])):
        others = ", and perhaps one more as `against`" * takes_against
        raise Problem(Code.INVALID_PARAMETER, f"`file`: The form should have exactly one file under this name{others}.")
    files = {
        name: Upload(part.getvalue(), part.mimetype, part.filename or "", part.mimetype_params.get("charset"))
        for name, part in parts.items()
    }
    marker = [("against", SENT)] * ("against" in files)
    options = single_values([*request.args.items(multi=True), *form.items(multi=True), *marker])
    # The files count and not the form, whose boundary may differ between two tries of one request.
    with Fingerprint(options) as fingerprint:
        if "against" in files:
            fingerprint.add(b"%d " % len(files["against"].content))  # says where the next file begins
        for name in names:
            fingerprint.add(files[name].content)
    return Sent(files, options, fingerprint.idempotency())


def read_json(kind: Any = dict[str, Any]) -> Any:
    """An empty body counts as an empty object."""
    body = read_body()
    check_separators(body, service().settings.max_unpacked_bytes)
    return decode_json(body or b"{}", kind)
