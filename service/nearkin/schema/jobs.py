"""A job's parameters, and what the service says about a job."""

from datetime import datetime
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from nearkin.schema.base import FieldNames, Name, Parameters
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem, ProblemBody, shown
from nearkin.schema.vectorizer import Vectorizer, VectorizerOption

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
MOST_ROWS = 2**31 - 1
MAIN_TABLE = "rows"
"""The table with one row for each document."""


class JobParameters(FieldChoice):
    type: str
    collection: Name | None = Field(None, description="Runs on this collection, in place of `documents`.")
    vectorizer: VectorizerOption = Vectorizer()

    tables: ClassVar[tuple[str, ...]] = ()
    """Its result tables besides the one with a row for each document."""

    def check_size(self, documents: int, max_cells: int) -> None:
        """Refuses, at submission, a job that cannot succeed on so many documents."""


class VectorizeJob(JobParameters):
    """Each document's TF-IDF weights."""

    type: Literal["vectorize"]
    top_terms: int | None = Field(None, ge=1, le=MOST_ROWS, description="Keeps each document's heaviest terms.")
    tables = ("vocabulary",)


class NeighborsJob(JobParameters):
    """Each document's most similar documents."""

    type: Literal["neighbors"]
    k: int = Field(10, ge=1, le=MOST_ROWS)
    min_score: float = Field(0.0, ge=0, le=1)

    def check_size(self, documents: int, max_cells: int) -> None:
        if documents * min(self.k, documents) > max_cells:
            raise Problem(
                Code.RESULT_TOO_LARGE,
                f"`k`: {self.k:,} neighbours for each of {documents:,} documents pass the limit of "
                f"{max_cells:,} (NEARKIN_MAX_RESULT_CELLS). Lower `k` to {max_cells // documents:,}.",
            )


class DuplicatesJob(JobParameters):
    """Which documents repeat an earlier one."""

    type: Literal["duplicates"]
    threshold: float = Field(0.9, gt=0, le=1)
    max_pairs: int = Field(1_000_000, ge=0, le=20_000_000, description="0 skips the `pairs` table.")
    tables = ("pairs", "groups", "kept")


class ClusterJob(JobParameters):
    """Groups the documents by topic."""

    type: Literal["cluster"]
    k: int = Field(ge=1, le=2000)
    seed: int = Field(0, ge=0, lt=2**63)
    tables = ("clusters",)

    def check_size(self, documents: int, max_cells: int) -> None:
        if self.k > documents:
            detail = f"`k`: {self.k} clusters need at least {self.k} documents, and there are {documents}. Lower `k`."
            raise Problem(Code.INVALID_PARAMETER, detail)


JOB_TYPES: dict[str, type[JobParameters]] = {
    "vectorize": VectorizeJob,
    "neighbors": NeighborsJob,
    "duplicates": DuplicatesJob,
    "cluster": ClusterJob,
}


def parse_job(values: dict[str, Any], *, typed: bool = True) -> JobParameters:
    name = values.get("type")
    if not isinstance(name, str) or name not in JOB_TYPES:
        found = "It is missing" if name is None else f"It is {shown(name)}"
        raise Problem(Code.INVALID_PARAMETER, f"`type`: {found}, and should be one of {', '.join(JOB_TYPES)}.")
    return JOB_TYPES[name].parse(values, typed=typed)


class Job(BaseModel):
    id: str
    type: str
    status: Status
    progress: float = Field(description="From 0 to 1.")
    params: dict[str, Any] = Field(description="With every default filled in.")
    summary: dict[str, Any] | None
    warnings: list[str]
    error: ProblemBody | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


class PageQuery(Parameters):
    limit: int = Field(1000, ge=1, le=1_000_000)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,15}$", description="The last page's `next_cursor`.")


class JobListQuery(PageQuery):
    limit: int = Field(100, ge=1, le=1000)
    status: Status | None = None
    type: str | None = None


class JobList(BaseModel):
    jobs: list[Job] = Field(description="Newest first.")
    next_cursor: str | None


class TableQuery(PageQuery):
    format: Literal["json", "ndjson", "csv", "xlsx"] = Field("json", description="All but `json` give the whole table.")
    fields: FieldNames | None = Field(None, description="The documents' own fields to add, or `*` for all.")


class ResultsQuery(TableQuery):
    format: Literal["json", "ndjson", "csv", "xlsx", "npz"] = Field(  # type: ignore[assignment]
        "json", description="All but `json` give the whole table. `npz` is the matrix of a `vectorize` job."
    )


class Page(BaseModel):
    rows: list[dict[str, Any]]
    total: int
    next_cursor: str | None
