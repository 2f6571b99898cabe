"""The one exception that the client and the library raise."""


class NearkinError(Exception):
    """`code` is the service's, or one of the client's own: `unreachable`, `bad_answer`, `timeout` and `canceled`.

    `status` is the HTTP status, where the service gave one or would have.
    """

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code = code
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return f"{self.detail} [{self.code}]"
