"""The `NEARKIN_*` environment variables. docs/running.md and docs/limits.md describe them."""

import base64
import math
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import psutil
from platformdirs import user_cache_path
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from nearkin import cgroups
from nearkin.schema.collections import check_name
from nearkin.schema.errors import Problem
from nearkin.schema.limits import Limits

_SITE_KEY = re.compile(r"([^\s=]+=*)\s*=\s*([^\s=]+)")  # a key in base64 may end in `=`
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([\w.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/*")
_STORAGE_URL = re.compile(r"file:///[^?#]+|s3://[\w.-]+(/[^?#]*)?")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def _split_commas(value: str | list[str]) -> list[str]:
    parts = value.split(",") if isinstance(value, str) else value
    return [part.strip() for part in parts if part.strip()]


Address = Annotated[str, Field(pattern=r"^.+:[0-9]{1,5}$")]
Words = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


@cache
def usable_cores() -> int:
    """Counts the cores that this process may run on, within its CPU quota. A part of a core counts as one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cgroups.cpu_quota()))


@cache
def usable_memory() -> int:
    """Gives the machine's memory in bytes, or the limit of this process's container or systemd unit."""
    return int(min(psutil.virtual_memory().total, cgroups.memory_limit()))


def _decode_secret(secret: str | None) -> bytes:
    with suppress(ValueError):
        return base64.b64decode((secret or "").removeprefix("whsec_"), validate=True)
    return b""


def _key_and_collection(entry: str) -> tuple[str, str] | None:
    if parts := _SITE_KEY.fullmatch(entry):
        with suppress(Problem):
            return parts[1], check_name(parts[2])
    return None


def _as_browsers_send(origin: str) -> str | None:
    """Writes an origin in lower case, with no default port and no slash (RFC 6454). Gives None if it is no origin."""
    if parts := _ORIGIN.fullmatch(origin.lower()):
        with suppress(ValueError):  # no such port, or no such address
            url = urlsplit(parts[0])
            port = "" if url.port in (None, _DEFAULT_PORTS.get(url.scheme)) else f":{url.port}"
            return f"{url.scheme}://{parts[1]}{port}"
    return None


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="NEARKIN_", env_ignore_empty=True, hide_input_in_errors=True)

    redis_url: str | None = Field(None, repr=False)
    redis_sentinels: Annotated[list[Address], NoDecode, BeforeValidator(_split_commas)] = Field([])
    sentinel_password: str | None = Field(None, repr=False)
    storage_url: str | None = None
    erase_seconds: PositiveFloat = 300
    api_keys: Words = Field([], repr=False)
    read_keys: Words = Field([], repr=False)
    site_keys: Words = Field([], repr=False)
    cors_origins: Words = Field([])
    webhook_hosts: Words = Field([])
    webhook_secret: str | None = Field(None, repr=False)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    cache_dir: Path = user_cache_path("nearkin")
    index_dir: Path | None = None
    index_bytes: PositiveInt = Field(default_factory=lambda: min(4 << 30, usable_memory() // 2))

    api_processes: PositiveInt = 1
    api_connections: int = Field(1000, ge=4)
    api_threads: int = Field(32, ge=2)
    request_memory_bytes: PositiveInt = Field(default_factory=lambda: min(1 << 30, usable_memory() // 4))

    job_ttl_seconds: PositiveFloat = 7 * 24 * 3600
    job_attempts: PositiveInt = 3
    lease_seconds: PositiveFloat = 10
    max_job_bytes: PositiveInt = Field(default_factory=lambda: usable_memory() * 3 // 4)

    @field_validator("storage_url")
    @classmethod
    def _check_storage_url(cls, url: str | None) -> str | None:
        if url is not None and not _STORAGE_URL.fullmatch(url):
            raise ValueError(
                "It should look like file:///var/lib/nearkin or s3://BUCKET/PREFIX. "
                "Credentials and an endpoint go in the AWS_* variables"
            )
        return url

    @field_validator("site_keys")
    @classmethod
    def _check_site_keys(cls, entries: list[str], info: ValidationInfo) -> list[str]:
        secret_keys, checked = {*info.data.get("api_keys", []), *info.data.get("read_keys", [])}, []
        for place, entry in enumerate(entries, 1):
            if (pair := _key_and_collection(entry)) is None:
                raise ValueError(f"Entry {place} should be KEY=COLLECTION, with a comma before the next")
            if pair[0] in secret_keys:
                raise ValueError(
                    f"The key of entry {place} is also in NEARKIN_API_KEYS or NEARKIN_READ_KEYS. "
                    "A site key is public, so make a new one"
                )
            checked.append("=".join(pair))
        return checked

    @field_validator("cors_origins")
    @classmethod
    def _check_origins(cls, entries: list[str]) -> list[str]:
        origins = []
        for place, entry in enumerate(entries, 1):
            if not entry.isascii():
                raise ValueError(f"Entry {place} should have its host as browsers send it, in the form xn--")
            if (origin := entry if entry == "*" else _as_browsers_send(entry)) is None:
                raise ValueError(
                    f"Entry {place} should look like https://example.com or http://localhost:3000, with no path "
                    "and no wildcard, or be `*` alone"
                )
            origins.append(origin)
        return origins

    @field_validator("webhook_secret")
    @classmethod
    def _check_secret(cls, secret: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("webhook_hosts") and len(_decode_secret(secret)) < 24:
            raise ValueError("Webhooks need at least 24 random bytes in base64, as from `openssl rand -base64 32`")
        return secret

    @property
    def has_keys(self) -> bool:
        """A key of any kind closes the service to callers that have none."""
        return bool(self.api_keys or self.read_keys or self.site_keys)

    def site_keys_for(self, collection: str | None = None) -> list[str]:
        """Gives the site keys of one collection, or of all."""
        entries = (entry.rpartition("=") for entry in self.site_keys)
        return [key for key, _, name in entries if collection in (None, name)]

    @property
    def webhook_key(self) -> bytes:
        return _decode_secret(self.webhook_secret)


@cache
def limits() -> Limits:
    """This process's own."""
    return Settings()
