"""Checks the address that the API is to listen on, before anything starts."""

import errno
import socket
import time
from ipaddress import IPv4Address, IPv6Address, ip_address

from nearkin.errors import CannotRun
from nearkin.settings import Settings

# The processes of a service that was just killed take a moment to let go of its port.
PORT_PATIENCE_SECONDS = 1.0


def require_key_beyond_loopback(settings: Settings, host: str) -> None:
    if settings.has_keys:
        return
    if not all(each.is_loopback for each in _resolve(host)):
        raise CannotRun(f"Refusing to listen on {host} with no key. Set NEARKIN_API_KEYS, or use a loopback address.")
    if "*" in settings.cors_origins:
        raise CannotRun(
            "With no key, `*` in NEARKIN_CORS_ORIGINS would let any web page read your documents through your "
            "browser. Name the origins, or set NEARKIN_API_KEYS and NEARKIN_SITE_KEYS."
        )


def require_free_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + PORT_PATIENCE_SECONDS
    while True:
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((host, port))
            return
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise CannotRun(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
            if time.monotonic() > deadline:
                raise CannotRun(f"Port {port} on {host} is in use. Choose another with --port.") from None
        time.sleep(0.05)


def own_url(host: str, port: int) -> str:
    """Where this machine reaches an API that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _resolve(host: str) -> list[IPv4Address | IPv6Address]:
    try:
        return [ip_address(address[0]) for *_, address in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):
        raise CannotRun(f"--host {host!r} is not an address of this machine.") from None
