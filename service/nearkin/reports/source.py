"""What a report is made from, whether the job ran on the service or in this process."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pyarrow as pa

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.schema.jobs import JobParameters


@dataclass(frozen=True)
class ReportSource:
    job: JobParameters
    summary: dict[str, Any]
    warnings: list[str]
    table: Callable[[str], pa.Table]
    """A result table by its name, as the analysis made it."""
    fetch: Callable[[Array], Documents]
    """The documents that a table's `document`, `a_document` or `b_document` column refers to."""
    fetch_against: Callable[[Array], Documents]
    """The same for a job with `against`, whose `b_document` column refers to that collection."""
    breakdown: str | None = None
    """The field that the reader asked to see the results by."""
    against_pieces: Callable[[], Iterable[pa.Table]] = tuple
    """All of that collection, a piece at a time."""


def render_report(source: ReportSource) -> str:
    """Each job type has a module of its name here, with a function `render`."""
    page: str = import_module(f"nearkin.reports.{source.job.type}").render(source)
    return page
