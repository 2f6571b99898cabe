"""A job's parameters, and what the service says about a job."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from nearkin.schema.base import FieldNames, Name, Parameters
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem, ProblemBody, shown
from nearkin.schema.filters import Filter, NamedField, fields_of, parse_filter
from nearkin.schema.limits import Limits
from nearkin.schema.tables import ResultTable
from nearkin.schema.vectorizer import Vectorizer, VectorizerOption
from nearkin.schema.webhooks import WebhookUrl

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
MAIN_TABLE = "rows"
"""The table with one row for each document."""
ROWS = ResultTable(MAIN_TABLE, "Results")


class ModelName(NamedTuple):
    name: str
    overwrite: bool


class JobParameters(FieldChoice):
    type: str
    collection: Name | None = Field(None, description="Runs on this collection, in place of `documents`.")
    from_job: Name | None = Field(None, description="Runs on this earlier job's documents, in place of `documents`.")
    filter: Filter | None = Field(None, description="Takes only the documents that pass.")
    webhook: WebhookUrl | None = Field(None, description="Gets a signed POST when the job ends.")

    tables: ClassVar[tuple[ResultTable, ...]] = (ROWS,)
    """All that its analysis may give."""
    has_breakdown: ClassVar[bool] = False
    """Whether its report can be broken down by a field."""
    caption: ClassVar[str] = ""
    """For people, where that is not the type's name."""

    @classmethod
    def type_name(cls) -> str:
        return str(get_args(cls.model_fields["type"].annotation)[0])

    @classmethod
    def table(cls, name: str) -> ResultTable:
        tables = {table.name: table for table in cls.tables}
        if name not in tables:
            raise no_table(name, tables)
        return tables[name]

    @classmethod
    def require_matrix(cls, table: str, has_fields: bool) -> None:
        if has_fields or not cls.table(table).is_matrix:
            detail = "npz is only for a matrix, which a vectorize job's own rows are, and takes no `fields`."
            raise Problem(Code.INVALID_PARAMETER, detail)

    @classmethod
    def require_breakdown(cls) -> None:
        if not cls.has_breakdown:
            raise Problem(
                Code.INVALID_PARAMETER, f"`breakdown`: A {cls.type_name()} job's report has none. Leave it out."
            )

    def named_fields(self) -> list[NamedField]:
        return super().named_fields() + fields_of(parse_filter(self.filter or {}))

    def warnings(self) -> list[str]:
        """Gives what a user should know about the parameters, once they are filled in."""
        return []

    def effort(self) -> int:
        """How many times it goes over its documents. That and their size decide its lane."""
        return 1

    def matches_against(self) -> str | None:
        """Names what it reads besides its own documents: a collection, or the documents that came with it."""
        return None

    def reads_model(self) -> str | None:
        return None

    def saves_model(self) -> ModelName | None:
        return None

    def check_size(self, documents: int, limits: Limits) -> None:
        """Refuses, at submission, a job that cannot succeed on so many documents."""


class TextJob(JobParameters):
    """Makes vectors of its documents' text."""

    vectorizer: VectorizerOption = Vectorizer()

    def warnings(self) -> list[str]:
        return self.vectorizer.warnings()


def no_table(name: str, names: Iterable[str]) -> Problem:
    return Problem(Code.NOT_FOUND, f"This job has no table {shown(name)}. It has {', '.join(names)}.")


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


TableFormat = Literal["ndjson", "csv", "xlsx", "parquet", "arrow"]


class TableQuery(PageQuery):
    format: Literal["json", TableFormat] = Field(
        "json", description="All but `json` give the whole table. `parquet` and `arrow` keep its types."
    )
    fields: FieldNames | None = Field(None, description="The documents' own fields to add, or `*` for all.")


class ResultsQuery(TableQuery):
    format: Literal["json", TableFormat, "npz"] = Field(  # type: ignore[assignment]
        "json",
        description="All but `json` give the whole table. `parquet` and `arrow` keep its types. "
        "`npz` is the matrix of a `vectorize` job.",
    )
    filter: Filter | None = Field(None, description="Takes only the rows that pass, by the table's own columns.")


class Page(BaseModel):
    rows: list[dict[str, Any]]
    total: int
    next_cursor: str | None
