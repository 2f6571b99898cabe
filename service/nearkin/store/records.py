"""How values are kept in the fields of a hash."""

import secrets
from datetime import UTC, datetime

import msgspec

Record = dict[str, str]


def new_id() -> str:
    return secrets.token_hex(12)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def moment(milliseconds: str) -> datetime:
    return datetime.fromtimestamp(int(milliseconds) / 1000, UTC)
