"""The one table of errors, and the exception that carries one."""

from enum import Enum
from typing import Any

from pydantic import BaseModel, Field, ValidationError


class Code(Enum):
    """Each error's HTTP status and title. A name in lower case is the `code` that users see."""

    MALFORMED_REQUEST = 400, "The request is not valid HTTP"
    MALFORMED_BODY = 400, "The body cannot be parsed"
    INCOMPLETE_BODY = 400, "The upload ended early"
    UNAUTHORIZED = 401, "A valid API key is needed"
    FORBIDDEN = 403, "This request is not allowed"
    NOT_FOUND = 404, "Not found"
    METHOD_NOT_ALLOWED = 405, "The route does not take this method"
    NOT_READY = 409, "The job has no results"
    CONFLICT = 409, "The request conflicts with what is stored"
    EXPIRED = 410, "The job has expired"
    TOO_LARGE = 413, "The upload is too large"
    URL_TOO_LONG = 414, "The URL is too long"
    UNSUPPORTED_FORMAT = 415, "The format is not supported"
    INVALID_PARAMETER = 422, "A parameter is invalid"
    INVALID_DOCUMENT = 422, "A document is invalid"
    INVALID_FILE = 422, "The file cannot be read"
    INVALID_ENCODING = 422, "The file is not in the expected encoding"
    AMBIGUOUS_FIELDS = 422, "It is not clear which field holds the text"
    DUPLICATE_ID = 422, "Two documents have the same id"
    IDEMPOTENCY_MISMATCH = 422, "The idempotency key was used for another request"
    NO_TERMS = 422, "No document has a term"
    RESULT_TOO_LARGE = 422, "The result would be too large"
    TOO_MANY_REQUESTS = 429, "Too many requests"
    QUEUE_FULL = 429, "Too many jobs are waiting"
    HEADERS_TOO_LARGE = 431, "The headers are too large"
    INTERNAL = 500, "Nearkin failed"
    WORKER_LOST = 500, "The job's workers kept dying"
    OUT_OF_MEMORY = 500, "The job ran out of memory"
    TIMED_OUT = 500, "The job ran out of time"
    UNAVAILABLE = 503, "The service is not available"
    STORE_FULL = 507, "The store is full"

    def __init__(self, status: int, title: str) -> None:
        self.status = status
        self.title = title


class ProblemBody(BaseModel):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable: programs should test this.")
    detail: str = Field(description="Names the field, row or limit, and says what to do.")


class Problem(Exception):
    """An error that is shown to the user as it stands."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def body(self) -> dict[str, Any]:
        name = self.code.name.lower()
        return ProblemBody(
            type=f"urn:nearkin:problem:{name}",
            title=self.code.title,
            status=self.code.status,
            code=name,
            detail=self.detail,
        ).model_dump()


def shown(value: object, width: int = 60) -> str:
    """A user's value, quoted and cut short, for a message."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def invalid_parameters(error: ValidationError) -> Problem:
    """Pydantic's findings as one problem that names each parameter."""
    findings = []
    for finding in error.errors()[:5]:
        name = ".".join(str(part)[:60] for part in finding["loc"])
        message = finding["msg"].removeprefix("Value error, ").rstrip(".")
        if finding["type"] == "extra_forbidden":
            message = "Unknown parameter; remove it or check its spelling"
        findings.append(f"`{name}`: {message}." if name else f"{message}.")
    return Problem(Code.INVALID_PARAMETER, " ".join(findings))
