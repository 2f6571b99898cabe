"""Logs as one JSON object a line, each with the id of the request or the job that it belongs to."""

import logging
from contextvars import ContextVar

from pythonjsonlogger.json import JsonFormatter

from nearkin.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
job_id: ContextVar[str | None] = ContextVar("job_id", default=None)


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    handler.addFilter(_add_ids)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # Only our own: a library's chatter may hold a URL with a password in it.
    for package in ("nearkin", "nearkin_workers"):
        logging.getLogger(package).setLevel(settings.log_level.upper())


def _add_ids(record: logging.LogRecord) -> bool:
    for variable in (request_id, job_id):
        if variable.get():
            setattr(record, variable.name, variable.get())
    return True
