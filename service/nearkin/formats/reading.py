"""Turns an upload of any supported format into records."""

from nearkin.formats.decoding import as_utf8
from nearkin.formats.json_reader import decode_json, read_json, read_json_rows, read_ndjson
from nearkin.formats.records import Records
from nearkin.formats.upload import Upload

__all__ = ["MEDIA_TYPES", "Upload", "decode_json", "read_json_rows", "read_upload"]

MEDIA_TYPES = ("application/json", "application/x-ndjson")


def read_upload(upload: Upload, max_unpacked_bytes: int) -> Records:
    read = read_json if upload.media_type == "application/json" else read_ndjson
    return read(as_utf8(upload.content, upload.encoding))
