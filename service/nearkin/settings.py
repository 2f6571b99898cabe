"""The `NEARKIN_*` environment variables."""

import os
from pathlib import Path
from typing import Annotated

from platformdirs import user_cache_path
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split_commas(value: str | list[str]) -> list[str]:
    parts = value.split(",") if isinstance(value, str) else value
    return [part.strip() for part in parts if part.strip()]


Keys = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NEARKIN_", env_ignore_empty=True, hide_input_in_errors=True)

    redis_url: str | None = Field(None, repr=False)
    api_keys: Keys = Field([], repr=False)
    read_keys: Keys = Field([], repr=False)
    cache_dir: Path = user_cache_path("nearkin")

    index_dir: Path | None = None
    index_bytes: PositiveInt = 4 << 30

    api_processes: PositiveInt = 1
    api_threads: int = Field(32, ge=2)

    job_ttl_seconds: PositiveFloat = 7 * 24 * 3600
    lease_seconds: PositiveFloat = 10
    max_wait_seconds: PositiveFloat = 60

    max_body_bytes: PositiveInt = 1 << 30
    max_unpacked_bytes: PositiveInt = 2 << 30
    max_documents: PositiveInt = 5_000_000
    max_result_cells: PositiveInt = 200_000_000
