"""Where a webhook may be sent."""

from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, ValidationError

from nearkin.schema.errors import Code, Problem, shown


def _normalised(text: str) -> str:
    """What is checked and what is called must be the same URL, so only this spelling is kept."""
    try:
        url = HttpUrl(text)
    except ValidationError:
        raise ValueError("Should be an http or https URL") from None
    if url.username or url.password:
        raise ValueError("Should hold no user or password. The signature shows who sent it")
    return str(url)


WebhookUrl = Annotated[str, Field(max_length=2000), AfterValidator(_normalised)]


def require_allowed(webhook: str, allowed_hosts: list[str]) -> None:
    """An entry is a host and a port, or a host alone, which allows the scheme's usual port."""
    url = HttpUrl(webhook)
    spellings = {f"{url.host}:{url.port}", *[str(url.host)] * (url.port == {"http": 80, "https": 443}[url.scheme])}
    if spellings.isdisjoint(host.lower() for host in allowed_hosts):
        detail = f"`webhook`: {shown(f'{url.host}:{url.port}')} is not among the operator's NEARKIN_WEBHOOK_HOSTS."
        raise Problem(Code.INVALID_PARAMETER, detail)
