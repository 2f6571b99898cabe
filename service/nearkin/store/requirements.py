"""What Nearkin needs of a Redis, and what to tell an operator whose Redis lacks it.

Managed servers hide INFO and CONFIG in many ways. So whatever must work is tried, and INFO serves only for warnings.
"""

import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from redis import Redis, exceptions
from redis.exceptions import RedisError, ResponseError

from nearkin.errors import CannotRun
from nearkin.store.clients import is_forbidden, read_info

_OUTSIDE_SCRIPTS = "BRPOP EVALSHA HSCAN LPUSH PING SPOP XREAD ZREVRANGEBYSCORE"
"""The commands that Python or Celery sends, and no script does."""
_KEYS = ("nearkin:jobs", "nearkin:collections")
_ACL_ADVICE = "Give its user `~nearkin:* +@all -@dangerous +info +bgrewriteaof`."
_CLUSTER_ERRORS = (exceptions.AskError, exceptions.ClusterCrossSlotError, exceptions.ClusterError)
_NEEDS = "Nearkin needs one writable server of Redis 7 or later, or of Valkey."


def require_usable(redis: Redis) -> None:
    """Raises `CannotRun` with what is wrong with the server, or redis-py's error if the server is away."""
    try:
        # Only Redis 7 knows a script's flags. A replica refuses one that may write, and a cluster these two keys.
        redis.register_script("#!lua flags=allow-oom\nreturn 1")(keys=_KEYS)
        denied = _forbidden(redis, _needed_commands())
    except RedisError as error:
        if (reason := lasting_fault(error)) is None:
            raise
        words = "" if isinstance(error, exceptions.AuthenticationError) else f" It said: {error}"
        raise CannotRun(reason + words) from None
    if denied:
        raise CannotRun(f"Redis forbids {', '.join(denied)}, which Nearkin needs. {_ACL_ADVICE}")


def risks(redis: Redis) -> Iterator[str]:
    """Yields a sentence for each way in which the server may lose data, or keep what was deleted."""
    facts = read_info(redis, "memory") | read_info(redis, "persistence")
    if not facts:
        yield (
            "Redis forbids INFO, so Nearkin cannot tell whether it evicts keys or keeps an append-only file, "
            "cannot refuse new work before Redis is full, and leaves deleted text in Redis's files."
        )
        return
    if (policy := facts.get("maxmemory_policy", "noeviction")) != "noeviction" and facts.get("maxmemory") != 0:
        yield f"Redis's maxmemory-policy is {policy}, so it drops documents and jobs when it is full. Set noeviction."
    if facts.get("aof_enabled") == 0:
        yield "Redis keeps no append-only file, so its restart loses writes that were accepted. Set `appendonly yes`."
    elif _forbidden(redis, ["BGREWRITEAOF"]):
        yield "Redis forbids BGREWRITEAOF, so deleted text stays in its append-only file until it rewrites that itself."


def lasting_fault(error: RedisError) -> str | None:
    """Says what is wrong with the server, if trying again will not help. It quotes nothing, so anyone may read it."""
    words = str(error)
    if isinstance(error, exceptions.AuthenticationError):
        return "Redis refuses the user or the password in NEARKIN_REDIS_URL."
    if "CERTIFICATE_VERIFY_FAILED" in words:
        return "Redis's certificate is not trusted. Name its authority in NEARKIN_REDIS_URL, as `?ssl_ca_certs=FILE`."
    if "DB index is out of range" in words:
        return "Redis has no database of the number that NEARKIN_REDIS_URL gives."
    if isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError) or "READONLY" in words:
        return f"Redis is a read-only replica. {_NEEDS}"
    if isinstance(error, _CLUSTER_ERRORS) or "cluster mode" in words:
        return f"Redis is a cluster. {_NEEDS}"
    if re.search("unexpected symbol near '#'|unknown command .HELLO", words):
        return f"Redis is older than version 7. {_NEEDS}"
    if is_forbidden(error):
        return f"Redis forbids a command or a key that Nearkin needs. {_ACL_ADVICE}"
    return None


def _needed_commands() -> list[str]:
    scripts = "".join(script.read_text("utf-8") for script in (files("nearkin.store") / "lua").iterdir())
    return sorted({*re.findall(r"redis\.call\('(\w+)'", scripts), *_OUTSIDE_SCRIPTS.split()})


def _forbidden(redis: Redis, commands: list[str]) -> list[str]:
    """Queues each command in a transaction, where Redis checks it, and then hangs up, so that none runs."""

    def is_denied(command: str) -> bool:
        # Redis checks the number of arguments before the permission.
        for count in (3, 2, 1, 0):
            try:
                ask(command, *[_KEYS[0]] * count)
            except ResponseError as error:
                if "wrong number of arguments" not in str(error):
                    return is_forbidden(error)
            else:
                break
        return False

    def ask(*words: str) -> None:
        connection.send_command(*words)
        connection.read_response()

    connection: Any = redis.connection_pool.get_connection()
    try:
        ask("MULTI")
        return list(filter(is_denied, commands))
    finally:
        connection.disconnect()
        redis.connection_pool.release(connection)
