"""Who may call a route."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from flask import request

from nearkin.api.routing import Access
from nearkin.schema.errors import Code, Problem
from nearkin.settings import Settings


def bearer_key() -> str:
    scheme, _, key = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    # Not all white space: the bytes A0 and 85 end many letters in UTF-8, and arrive here as Latin-1.
    return key.strip(" \t") if scheme.lower() == "bearer" else ""


def has_site_key(settings: Settings) -> bool:
    return bool(settings.site_keys) and _is_among(bearer_key(), settings.site_keys_for())


def check_access(access: Access, settings: Settings) -> str:
    """Gives the caller's key, which is empty if the service has none."""
    if not settings.has_keys:
        _require_local_caller(settings.cors_origins if access is Access.SITE else [])
        return ""
    key = bearer_key()
    if has_site_key(settings):
        if access is not Access.SITE or not _is_among(key, settings.site_keys_for((request.view_args or {})["name"])):
            raise Problem(Code.FORBIDDEN, "A site key may only call `similar` and `search` on its own collection.")
        return key
    may_write, may_read = _is_among(key, settings.api_keys), _is_among(key, settings.read_keys)
    if not may_write and not may_read:
        raise Problem(Code.UNAUTHORIZED, "Send a valid key as `Authorization: Bearer KEY`.")
    if access is Access.WRITE and not may_write:
        raise Problem(Code.FORBIDDEN, "A read key changes nothing. Send one of NEARKIN_API_KEYS.")
    return key


def _is_among(sent: str, keys: list[str]) -> bool:
    # WSGI hands a header's bytes over as Latin-1.
    return sum(hmac.compare_digest(sent.encode("latin-1"), key.encode()) for key in keys) > 0


def _require_local_caller(other_origins: list[str]) -> None:
    """Any web page can make a browser call loopback, directly or by pointing its own name there."""
    environ = request.environ
    host, origin = environ.get("HTTP_HOST", "localhost"), environ.get("HTTP_ORIGIN")
    if not _is_loopback(host):
        raise Problem(
            Code.FORBIDDEN,
            "With no key, `Host` must be localhost or a loopback address. Set NEARKIN_API_KEYS.",
        )
    if origin is not None and origin.partition("://")[2] != host and origin not in other_origins:
        raise Problem(Code.FORBIDDEN, "With no key, pages from another `Origin` are refused. Set NEARKIN_API_KEYS.")


@lru_cache(64)
def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or name.endswith(".localhost") or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
