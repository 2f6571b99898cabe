"""Parameters and documents, from a JSON body, a file or a form."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec
from flask import g, request
from pydantic import Field
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.formparser import MultiPartParser

from nearkin.api.body import body_pieces
from nearkin.api.fingerprint import Fingerprint
from nearkin.api.service import service
from nearkin.documents.answer_sheets import ANSWER_COLUMNS, read_answers
from nearkin.formats.archives import decompress
from nearkin.formats.detection import Format
from nearkin.formats.json_reader import read_envelope
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.reading import Upload, decode_json, read_upload
from nearkin.formats.spool import HELD_BYTES, Spool, SpoolFile, after_faults_of
from nearkin.formats.upload import check_separators
from nearkin.formats.workspace import Workspace
from nearkin.schema.base import single_values
from nearkin.schema.documents import AgainstFileOptions, FieldChoice, FileOptions
from nearkin.schema.errors import Code, Problem, shown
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
_MOST_PARTS, _LONGEST_FIELD_BYTES = 1000, 32 << 20
_JOB_FILES = frozenset({"file", "against", "answers"})
_DECODED_COPIES = 20
"""As Python objects, JSON takes about so many times its size."""
Choice = TypeVar("Choice", bound=FieldChoice, covariant=True)


class Parser(Protocol[Choice]):
    def __call__(self, values: dict[str, Any], /, *, typed: bool) -> Choice: ...


class File(NamedTuple):
    content: Spool
    upload: Upload


@dataclass(frozen=True)
class Sent:
    """A request's files, and the parameters that came beside them as text, in the query string or the form.

    A body that is no form counts as `file`, and may still be arriving.
    """

    files: dict[str, File]
    options: dict[str, str]
    fingerprint: Fingerprint

    def wait(self) -> None:
        for file in self.files.values():
            file.content.size()

    def idempotency(self) -> Idempotency | None:
        """Waits for the body's end, so that nothing is published before it."""
        self.wait()
        return self.fingerprint.idempotency()

    def small_body(self) -> bytes | None:
        content = self.files["file"].content
        return content.read() if content.reach(HELD_BYTES) < HELD_BYTES else None

    def is_empty_array(self) -> bool:
        return bool(_EMPTY_ARRAY.fullmatch(self.small_body() or b""))

    def json(self, kind: Any) -> Any:
        return decode_json(_whole(self.files["file"].content), kind)

    def records(self, options: FileOptions, wanted_columns: tuple[str, ...], name: str = "file") -> RecordPieces:
        content, upload = self.files[name]
        encoding = options.encoding or upload.encoding
        upload = replace(upload, encoding=encoding, sheet=options.sheet, wanted_columns=wanted_columns)
        return _within_limit(read_upload(content, upload, service().settings.max_unpacked_bytes))

    def job_parts(self) -> tuple["Sent", OtherSide | None]:
        """Sets the other side apart, with the options for reading it, and makes a parameter of a sheet of answers."""
        options = dict(self.options)
        reading = AgainstFileOptions.take_from(options, "against" in self.files)
        if sheet := self.files.get("answers"):
            name = shown(sheet.upload.filename, 200)
            answers = read_answers(lambda options: self.records(options, ANSWER_COLUMNS, "answers").whole(), name)
            options = single_values([*options.items(), ("answers", msgspec.json.encode(answers).decode())])
        if "against" not in self.files:
            return replace(self, options=options), None
        name = self.files["against"].upload.filename
        return replace(self, options=options), OtherSide(
            None if name == "against" else name,  # the client gives a list or a frame the name of its part
            lambda choice: self.records(reading, choice.field_names(), "against"),
        )

    def parameters_and_documents(self, parse: Parser[Choice]) -> tuple[Choice, Callable[[], RecordPieces] | None]:
        """From a JSON object with `documents` among the parameters, or from a file with the parameters beside it."""
        # Without a `Content-Type`, curl says that it sends a form.
        is_json = request.mimetype in ("application/json", "application/x-www-form-urlencoded", "")
        if is_json and not self.options:
            content = self.files["file"].content
            if request.content_encoding == "gzip":
                content = decompress(content, Format.GZIP, service().settings.max_unpacked_bytes)
            if not _ARRAY_START.match(content.read(0, HELD_BYTES)):
                return _read_envelope(content, parse)
        options = dict(self.options)
        file_options = FileOptions.parse(
            {name: options.pop(name) for name in FileOptions.model_fields if name in options}
        )
        parameters = parse(options, typed=False)
        if "file" not in self.files or (options.keys() & {"collection", "from_job"} and self.small_body() == b""):
            return parameters, None
        return parameters, lambda: self.records(file_options, parameters.field_names())


def _read_envelope(content: Spool, parse: Parser[Choice]) -> tuple[Choice, Callable[[], RecordPieces] | None]:
    with after_faults_of(content.size):
        members, opening, read = read_envelope(content, service().settings.max_unpacked_bytes)
    parameters = parse(members, typed=True)
    if opening == b"n":
        return parameters, None
    if opening != b"[":
        raise Problem(Code.INVALID_PARAMETER, "`documents`: It should be a list of strings or objects.")
    return parameters, lambda: _within_limit(read())


def _within_limit(records: RecordPieces) -> RecordPieces:
    records.checks.append(service().settings.check_documents)
    return records


def query_values() -> dict[str, str]:
    return single_values(request.args.items(multi=True)) if request.query_string else {}


def workspace() -> Workspace:
    """Gives this request's, which `close_workspace` closes at its end."""
    if "workspace" not in g:
        g.workspace = Workspace(service().budget, service().settings.piece_bytes)
    own: Workspace = g.workspace
    return own


def close_workspace(_: BaseException | None = None) -> None:
    if "workspace" in g:
        g.pop("workspace").close()


@contextmanager
def receiving(takes_against: bool = False) -> Iterator[Sent]:
    """The request's files and memory are free at the block's end, so a route does its waiting after that.

    A refusal waits for the body's end, since most clients read no answer until they have sent everything.
    """
    try:
        sent = _read_form(takes_against) if request.mimetype == "multipart/form-data" else _read_plain()
        with after_faults_of(sent.wait):
            yield sent
    finally:
        close_workspace()


def _read_plain() -> Sent:
    options = query_values()
    fingerprint = workspace().enter_context(Fingerprint(options))
    upload = Upload(request.mimetype, encoding=request.mimetype_params.get("charset"))
    return Sent({"file": File(Spool(workspace(), map(fingerprint.add, body_pieces())), upload)}, options, fingerprint)


def _read_form(takes_against: bool) -> Sent:
    """Each file goes from the connection into a spool of its own. It is read later, since a parameter may follow it."""
    others = ", and perhaps one each as `against` and `answers`" * takes_against
    misnamed = Problem(
        Code.INVALID_PARAMETER, f"`file`: The form should have exactly one file under this name{others}."
    )
    spools = [Spool(workspace()) for _ in _JOB_FILES]

    def open_file(**_: object) -> SpoolFile:
        if not spools:
            raise misnamed
        return SpoolFile(spools.pop())

    parser = MultiPartParser(open_file, _LONGEST_FIELD_BYTES, max_form_parts=_MOST_PARTS)  # type: ignore[arg-type]
    try:
        with closing(body_pieces()) as pieces:
            stream: Any = SimpleNamespace(read=lambda size: next(pieces, b""))
            form, parts = parser.parse(stream, request.mimetype_params.get("boundary", "").encode("ascii"), None)
    except RequestEntityTooLarge:
        detail = f"A form may have {_MOST_PARTS:,} parts, and {_LONGEST_FIELD_BYTES:,} bytes in one that is no file."
        raise Problem(Code.TOO_LARGE, detail) from None
    except ValueError as error:
        raise Problem(Code.MALFORMED_BODY, f"The multipart form cannot be read ({error}).") from None
    names = sorted(name for name, _ in parts.items(multi=True))
    if names != ["file"] and not (takes_against and names and names == sorted(_JOB_FILES.intersection(names))):
        raise misnamed
    files = {
        name: File(part.spool, Upload(part.mimetype, part.filename or "", part.mimetype_params.get("charset")))
        for name, part in parts.items()
    }
    marker = [("against", SENT)] * ("against" in files)
    options = single_values([*request.args.items(multi=True), *form.items(multi=True), *marker])
    # The files count and not the form, whose boundary may differ between two tries of one request.
    fingerprint = workspace().enter_context(Fingerprint(options))
    for name in sorted(files.keys() - {"file"}):
        fingerprint.add(b"%d " % files[name].content.size())  # says where the next file begins
    for name in names if fingerprint.key else ():
        for block in files[name].content.blocks():
            fingerprint.add(block)
    return Sent(files, options, fingerprint)


def read_json(kind: Any = dict[str, Any]) -> Any:
    """An empty body counts as an empty object."""
    length = request.content_length
    is_small = length is not None and length < HELD_BYTES // 4  # as a lookup is, which needs no workspace
    body = b"".join(body_pieces()) if is_small else _whole(Spool(workspace(), body_pieces()))
    check_separators(body, service().settings.max_unpacked_bytes)
    return decode_json(body or b"{}", kind)


def _whole(content: Spool) -> bytes:
    content.workspace.hold(_DECODED_COPIES * content.size())
    return content.read()
