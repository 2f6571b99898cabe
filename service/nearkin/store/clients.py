"""Makes clients of the Redis that the settings name, whether that is a managed server or one behind Sentinel."""

import re
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, Sentinel
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import NoPermissionError, RedisError, ResponseError
from redis.retry import Retry

from nearkin.settings import Settings

_FORBIDDEN = re.compile(
    "unknown (redis )?command|no permissions|ACL failure|can't (run|access)|is not allowed|is disabled", re.IGNORECASE
)


def sentinel_options(settings: Settings) -> dict[str, Any]:
    return {"password": settings.sentinel_password, "socket_timeout": 1, "retry": Retry(NoBackoff(), 0)}


def redis_client(settings: Settings, retry: Retry, socket_timeout: float) -> Redis:
    assert settings.redis_url
    options: dict[str, Any] = {
        "socket_connect_timeout": 2,
        "socket_timeout": socket_timeout,
        "retry": retry,
        "max_connections": 10_000,
    }
    if not settings.redis_sentinels:
        return Redis.from_url(settings.redis_url, **options)
    # The URL's host is then the name under which the sentinels know the master.
    addresses = [(host, int(port)) for host, _, port in (each.rpartition(":") for each in settings.redis_sentinels)]
    login = {
        name: value for name, value in parse_url(settings.redis_url).items() if name in ("username", "password", "db")
    }
    master = urlsplit(settings.redis_url).netloc.rpartition("@")[2]
    client: Redis = Sentinel(addresses, sentinel_kwargs=sentinel_options(settings)).master_for(
        master, **login, **options
    )
    return client


def read_info(redis: Redis, section: str) -> dict[str, Any]:
    """Gives a section of INFO. A managed server may leave out any of it, or forbid it all."""
    try:
        facts: Any = redis.info(section)
    except ResponseError as error:
        if not is_forbidden(error):
            raise
        return {}
    return dict(facts)


def is_forbidden(error: RedisError) -> bool:
    """Says whether an ACL denies the command, or the server has it turned off."""
    return isinstance(error, NoPermissionError) or bool(_FORBIDDEN.search(str(error)))
