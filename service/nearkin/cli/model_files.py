"""Models that are saved with no service: one Arrow file each, with the description as JSON in its metadata."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.client.saving import replacing
from nearkin.errors import CannotRun
from nearkin.local.data_folder import data_path

EXTENSION = ".nearkin"
_ABOUT = b"nearkin.model.1"


def is_path(name: str) -> bool:
    return name.endswith(EXTENSION) or Path(name).name != name


def model_path(name: str) -> Path:
    return Path(name).expanduser() if is_path(name) else _folder() / f"{name}{EXTENSION}"


def save_model(name: str, about: dict[str, Any], content: pa.Table) -> None:
    if not is_path(name):
        _folder().mkdir(parents=True, exist_ok=True)
    description = msgspec.json.encode({"created_at": datetime.now(UTC)} | about)
    table = content.replace_schema_metadata({**content.schema.metadata, _ABOUT: description})
    with replacing(model_path(name)) as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def read_model(name: str) -> tuple[dict[str, Any], pa.Table]:
    path = model_path(name)
    if not path.is_file():
        raise CannotRun(f"There is no model {name!r} on this machine. For one on a service, add --url.")
    try:
        table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        table.validate(full=True)
        return msgspec.json.decode(table.schema.metadata[_ABOUT]), table
    except (pa.ArrowException, KeyError, TypeError, msgspec.DecodeError):
        raise CannotRun(f"{path} is not a model that this version of Nearkin saved.") from None


def described(name: str) -> dict[str, Any]:
    return {"name": name, **read_model(name)[0], "path": str(model_path(name))}


def saved_names() -> list[str]:
    return sorted(path.stem for path in _folder().glob(f"*{EXTENSION}"))


def _folder() -> Path:
    return data_path() / "models"
