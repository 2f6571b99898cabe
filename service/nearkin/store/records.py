"""How values are kept in the fields of a hash."""

from datetime import UTC, datetime

import msgspec

Record = dict[str, str]


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def moment(milliseconds: str) -> datetime:
    return datetime.fromtimestamp(int(milliseconds) / 1000, UTC)
