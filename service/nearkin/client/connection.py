"""Requests to the service, sent again for as long as that is safe and may help."""

import random
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from copy import copy
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from io import BytesIO
from itertools import count
from typing import IO, Any, Self, TypeVar
from urllib.parse import urlencode

import httpx
import msgspec

from nearkin import __version__
from nearkin.interface.bodies import Body, Documents, body_of
from nearkin.interface.encoding import as_json, as_query
from nearkin.interface.errors import NearkinError

Answer = TypeVar("Answer")

FIRST_CONTACT_SECONDS = 2.0
"""Where nothing has ever answered, the address is likely wrong, and the user should hear of that soon."""
_PASSING_STATUSES = (429, 502, 503, 504)
_LONGEST_QUERY = 3000  # servers and proxies refuse request lines from about 4 KB
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float, retry_seconds: float) -> None:
        address = _address(url)
        headers = {b"User-Agent": f"nearkin/{__version__}".encode()}
        if key := (key or "").strip():
            if not key.isprintable():
                raise NearkinError("invalid_parameter", "The key has a line break or a control character in it.")
            headers[b"Authorization"] = f"Bearer {key}".encode()
        self.url = str(address.copy_with(username=None, password=None)).rstrip("/")
        self.timeout = timeout
        self.retry_seconds = retry_seconds
        self._has_answered = False
        self._http = httpx.Client(
            base_url=address,
            headers=headers,
            trust_env=address.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy cannot reach this machine
        )

    def close(self) -> None:
        self._http.close()

    def impatient(self) -> Self:
        """For one short try, while the user waits to leave."""
        twin = copy(self)
        twin.timeout, twin.retry_seconds = 1, 0
        return twin

    def call(self, method: str, path: str, content: object = None, *, repeatable: bool = True, **query: Any) -> Any:
        """`content` goes as JSON. A request that is not `repeatable` is sent again only if it never arrived."""
        bodies = {} if content is None else {"file": Body(BytesIO(as_json(content)), "application/json")}
        return self.exchange(method, path, decoded, query, bodies, repeatable=repeatable)

    def upload(self, path: str, parameters: Mapping[str, Any], **files: Documents | Body) -> Any:
        """`files` have their names in the form: `file`, and for a job also `against`."""
        with ExitStack() as opened:
            bodies = {name: opened.enter_context(body_of(documents)) for name, documents in files.items()}
            return self.exchange("POST", path, decoded, parameters, bodies)

    def download(self, path: str, query: Mapping[str, Any], file: IO[bytes]) -> None:
        def write(response: httpx.Response) -> None:
            file.seek(0)
            file.truncate()
            for piece in response.iter_bytes():
                file.write(piece)

        self.exchange("GET", path, write, query)

    def exchange(
        self,
        method: str,
        path: str,
        read: Callable[[httpx.Response], Answer],
        query: Mapping[str, Any],
        bodies: Mapping[str, Body] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = True,
    ) -> Answer:
        """An answer that breaks off while it is `read` is asked for again too."""
        headers = {**(headers or {}), **({"Idempotency-Key": uuid.uuid4().hex} if method == "POST" else {})}
        timeout = httpx.Timeout(self.timeout, connect=min(self.timeout, 10))
        first_failure, may_have_arrived = None, False
        for attempt in count():
            pause, patience = min(0.1 * 2 ** min(attempt, 10), 5) * random.uniform(0.75, 1.25), self.retry_seconds
            try:
                arguments = _arguments(as_query(query), bodies, headers)
                with self._http.stream(method, path, timeout=timeout, **arguments) as response:
                    self._has_answered = True
                    if response.is_success:
                        return read(response)
                    failure = _refusal(response)
                if method == "DELETE" and may_have_arrived and response.status_code == 404:
                    return read(httpx.Response(204))
                if response.status_code not in _PASSING_STATUSES:
                    break
                may_have_arrived |= response.status_code != 429
                pause = max(pause, retry_after(response))
            except httpx.InvalidURL as error:
                raise NearkinError("invalid_parameter", f"The request cannot be sent: {error}.") from None
            except httpx.RequestError as error:
                reason = str(error).rstrip(".") or type(error).__name__
                failure = NearkinError("unreachable", f"No answer from {self.url} ({reason}). Is Nearkin running?")
                may_have_arrived |= not isinstance(error, _NOT_SENT)
                if not (self._has_answered or may_have_arrived):
                    patience = min(patience, FIRST_CONTACT_SECONDS)
            first_failure = first_failure or time.monotonic()
            if (may_have_arrived and not repeatable) or time.monotonic() + pause - first_failure > patience:
                break
            time.sleep(pause)
        raise failure


def decoded(response: httpx.Response) -> Any:
    try:
        return None if response.status_code == 204 else msgspec.json.decode(response.read())
    except msgspec.DecodeError:
        raise NearkinError("bad_answer", "The answer is not JSON. Is this the address of Nearkin?") from None


def retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError, TypeError):
        return float(value) if value.isdigit() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return 0


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url if "://" in url else f"http://{url}")
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 65536:
            return address
    raise NearkinError("invalid_parameter", "The URL should look like http://127.0.0.1:8000.")


def _arguments(query: dict[str, str], bodies: Mapping[str, Body] | None, headers: Mapping[str, str]) -> dict[str, Any]:
    if not bodies:
        return {"params": query, "headers": headers}
    if "against" in bodies or len(urlencode(query)) > _LONGEST_QUERY:
        files = {name: (name, body.file, body.media_type) for name, body in bodies.items()}
        return {"data": query, "files": files, "headers": headers}
    body = bodies["file"]
    about = {"Content-Type": body.media_type, "Content-Length": str(body.size())}
    return {"params": query, "content": body.pieces(), "headers": {**headers, **about}}


def _refusal(response: httpx.Response) -> NearkinError:
    status = response.status_code
    with suppress(msgspec.DecodeError, KeyError, TypeError):
        problem = msgspec.json.decode(response.read())
        hint = " The client and the commands read it from NEARKIN_API_KEY." * (status == 401)
        return NearkinError(problem["code"], problem["detail"] + hint, status)
    code = "unavailable" if status in _PASSING_STATUSES else "bad_answer"
    return NearkinError(code, f"The answer was {status} {response.reason_phrase}, and not from Nearkin.", status)
