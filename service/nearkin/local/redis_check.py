"""Checks the Redis at NEARKIN_REDIS_URL, before a process begins to use it."""

import logging
import time

from redis import BusyLoadingError, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from nearkin.errors import CannotRun
from nearkin.settings import Settings
from nearkin.store.clients import redis_client
from nearkin.store.requirements import require_usable, risks

log = logging.getLogger(__name__)


def check_redis(settings: Settings, *, wait: bool) -> None:
    """Refuses a server that cannot work, and warns of an unsafe one. One that is away may yet come."""
    has_warned = False
    while True:
        try:
            found = _risks_if_usable(settings)
        except RedisError as error:
            if not has_warned and not isinstance(error, BusyLoadingError):
                log.warning("Redis does not answer yet", extra={"reason": str(error)})
                has_warned = True
            if not wait:
                return
            time.sleep(0.25)
        else:
            for risk in found:
                log.warning(risk)
            return


def require_reachable(settings: Settings) -> None:
    """Refuses also a server that is away. redis-py's messages name the address, and never the password."""
    try:
        _risks_if_usable(settings)
    except BusyLoadingError:
        pass
    except RedisError as error:
        raise CannotRun(f"Cannot use the server at NEARKIN_REDIS_URL: {error}") from None


def _risks_if_usable(settings: Settings) -> list[str]:
    with redis_client(settings, Retry(NoBackoff(), 0), socket_timeout=4) as redis:
        require_usable(redis)
        return list(risks(redis))
