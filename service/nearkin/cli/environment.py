"""Reads the settings for a command. No message repeats a value, since any may hold a secret."""

from pathlib import Path
from tempfile import TemporaryFile

from pydantic import ValidationError
from redis import ConnectionPool, RedisError

from nearkin.errors import CannotRun
from nearkin.settings import Settings


def read_settings(*, needs_redis: bool) -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        findings = (f"NEARKIN_{str(each['loc'][0]).upper()}: {each['msg']}." for each in error.errors())
        raise CannotRun(" ".join(findings)) from None
    if settings.redis_url:
        _check_redis_url(settings.redis_url)
    elif needs_redis:
        raise CannotRun("Set NEARKIN_REDIS_URL, or run `nearkin serve`, which starts a server of its own.")
    _check_cache_folder(settings.cache_dir)
    return settings


def _check_redis_url(url: str) -> None:
    try:
        ConnectionPool.from_url(url).make_connection()  # checks the options, and does not connect
    except (RedisError, TypeError, ValueError):
        raise CannotRun(
            "NEARKIN_REDIS_URL must look like redis://HOST:PORT/0, rediss://HOST:PORT/0 or unix:///PATH."
        ) from None


def _check_cache_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CannotRun(
            f"Cannot write to the cache folder {folder}: {error.strerror}. Set NEARKIN_CACHE_DIR to another."
        ) from None
