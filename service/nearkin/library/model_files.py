"""Models that are saved with no service: one Arrow file each, with the description as JSON in its metadata."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from platformdirs import user_data_path

from nearkin.interface.saving import replacing, require_writable
from nearkin.schema.errors import Code, Problem

EXTENSION = ".nearkin"
_ABOUT = b"nearkin.model.1"


def is_path(name: str) -> bool:
    return name.endswith(EXTENSION) or Path(name).name != name


def model_path(name: str) -> Path:
    return Path(name).expanduser() if is_path(name) else _folder() / f"{name}{EXTENSION}"


def require_savable(name: str) -> None:
    if is_path(name):
        if not name.endswith(EXTENSION):
            raise Problem(Code.INVALID_PARAMETER, f"`model`: The name of a model's file should end in {EXTENSION}.")
        require_writable(model_path(name))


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
        raise Problem(Code.NOT_FOUND, f"There is no model {name!r} on this machine. A service keeps its own models.")
    try:
        table = pa.ipc.open_file(path.read_bytes()).read_all()  # Windows could not replace a mapped file
        table.validate(full=True)
        return msgspec.json.decode(table.schema.metadata[_ABOUT]), table
    except (pa.ArrowException, KeyError, TypeError, msgspec.DecodeError):
        raise Problem(Code.INVALID_FILE, f"{path} is not a model that this version of Nearkin saved.") from None


def described(name: str) -> dict[str, Any]:
    return {"name": name, **read_model(name)[0], "path": str(model_path(name))}


def saved_names() -> list[str]:
    return sorted(path.stem for path in _folder().glob(f"*{EXTENSION}"))


def _folder() -> Path:
    return user_data_path("nearkin") / "models"
