"""Reads the settings for a command. No message repeats a value, since any may hold a secret."""

from pydantic import ValidationError
from redis.connection import parse_url

from nearkin.local.errors import CannotRun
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
    return settings


def _check_redis_url(url: str) -> None:
    try:
        parse_url(url)
    except ValueError:
        raise CannotRun(
            "NEARKIN_REDIS_URL must look like redis://HOST:PORT/0, rediss://HOST:PORT/0 or unix:///PATH."
        ) from None
