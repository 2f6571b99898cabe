"""The `NEARKIN_*` environment variables. docs/running.md and docs/limits.md describe them."""

import base64
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from nearkin.schema.limits import Limits

_CONTAINER_MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def _split_commas(value: str | list[str]) -> list[str]:
    parts = value.split(",") if isinstance(value, str) else value
    return [part.strip() for part in parts if part.strip()]


Address = Annotated[str, Field(pattern=r"^.+:[0-9]{1,5}$")]
Words = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_memory() -> int:
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            sizes.append(int(path.read_text()))
    return min(sizes)


def _decode_secret(secret: str | None) -> bytes:
    with suppress(ValueError):
        return base64.b64decode((secret or "").removeprefix("whsec_"), validate=True)
    return b""


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="NEARKIN_", env_ignore_empty=True, hide_input_in_errors=True)

    redis_url: str | None = Field(None, repr=False)
    redis_sentinels: Annotated[list[Address], NoDecode, BeforeValidator(_split_commas)] = Field([])
    sentinel_password: str | None = Field(None, repr=False)
    api_keys: Words = Field([], repr=False)
    read_keys: Words = Field([], repr=False)
    webhook_hosts: Words = Field([])
    webhook_secret: str | None = Field(None, repr=False)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    cache_dir: Path = user_cache_path("nearkin")
    index_dir: Path | None = None
    index_bytes: PositiveInt = 4 << 30

    api_processes: PositiveInt = 1
    api_threads: int = Field(32, ge=2)

    job_ttl_seconds: PositiveFloat = 7 * 24 * 3600
    job_attempts: PositiveInt = 3
    lease_seconds: PositiveFloat = 10
    max_job_bytes: PositiveInt = Field(default_factory=lambda: usable_memory() * 3 // 4)

    @field_validator("webhook_secret")
    @classmethod
    def _check_secret(cls, secret: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("webhook_hosts") and len(_decode_secret(secret)) < 24:
            raise ValueError("Webhooks need at least 24 random bytes in base64, as from `openssl rand -base64 32`")
        return secret

    @property
    def webhook_key(self) -> bytes:
        return _decode_secret(self.webhook_secret)


@cache
def limits() -> Limits:
    """This process's own."""
    return Settings()
