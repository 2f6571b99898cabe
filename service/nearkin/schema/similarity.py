"""The parameters of the jobs that weigh and compare documents."""

from typing import Annotated, Literal, Self

from pydantic import Field, WrapValidator, field_serializer, model_validator

from nearkin.schema.base import Name
from nearkin.schema.documents import FieldChoice, Grouping, IdField, TextFields
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import ROWS, JobParameters, TextJob
from nearkin.schema.limits import Limits
from nearkin.schema.tables import ResultTable

MOST_ROWS = 2**31 - 1
SENT = "(documents)"
"""The value of `against` where the other side came with the job. No collection can have this name."""
Against = Annotated[Name, WrapValidator(lambda name, check: name if name == SENT else check(name))]
VERIFY = Field(
    None,
    description="Keeps both documents of a close pair whose differences contradict each other. "
    "True by default, except under the `sklearn` preset.",
)


class VectorizeJob(TextJob):
    """Each document's TF-IDF weights."""

    type: Literal["vectorize"]
    top_terms: int | None = Field(None, ge=1, le=MOST_ROWS, description="Keeps each document's heaviest terms.")

    tables = (ROWS._replace(is_matrix=True), ResultTable("vocabulary"))


class ComparingJob(JobParameters, Grouping):
    """Compares its documents with each other, or with those of `against`."""

    against: Against | None = Field(None, description="Matches with this collection, under its vectorizer and idf.")
    against_id_field: IdField | None = Field(None, description="The id field in `against`, where it differs.")

    @model_validator(mode="after")
    def _check_against(self) -> Self:
        for name in ("against_id_field", "against_text_fields"):
            if getattr(self, name, None) is not None and not self.against:
                raise ValueError(f"`{name}`: It goes with `against`. Give that too, or leave it out")
        return self

    def matches_against(self) -> str | None:
        return self.against

    def against_columns(self) -> FieldChoice:
        """Gives the fields by which the header of the other side's file is recognised."""
        return self if self.against_id_field is None else self.model_copy(update={"id_field": self.against_id_field})

    def warnings(self) -> list[str]:
        is_numbered = self.against == SENT and bool(self.id_field) and self.against_id_field is None
        warning = "`against` lacks the column of `id_field`, so its rows are numbered from 0."
        return super().warnings() + [warning] * is_numbered


class SearchJob(ComparingJob, TextJob):
    """Compares documents by the vectors of their text."""

    against_text_fields: TextFields | None = Field(None, description="The text fields in `against`, where they differ.")

    def against_columns(self) -> FieldChoice:
        id_field = super().against_columns().id_field
        return FieldChoice(id_field=id_field, text_fields=self.against_text_fields or self.text_fields)


class NeighborsJob(SearchJob):
    """Each document's most similar documents."""

    type: Literal["neighbors"]
    k: int = Field(10, ge=1, le=MOST_ROWS, description="How many neighbours each document gets, at most.")
    min_score: float = Field(0.0, ge=0, le=1, description="Leaves out neighbours below this cosine.")
    recall: float = Field(1.0, gt=0, le=1, description="Below 1, it finds at least this share of them, sooner.")

    caption = "Neighbours"

    def check_size(self, documents: int, limits: Limits) -> None:
        k, max_cells = self.k if self.against else min(self.k, documents), limits.max_result_cells
        limits.check_k(k)
        if documents * k > max_cells:
            raise Problem(
                Code.RESULT_TOO_LARGE,
                f"`k`: {self.k:,} neighbours for each of {documents:,} documents pass the limit of "
                f"{max_cells:,} (NEARKIN_MAX_RESULT_CELLS). Lower `k` to {max_cells // documents:,}.",
            )


class DuplicatesJob(SearchJob):
    """Which documents repeat an earlier one."""

    type: Literal["duplicates"]
    threshold: float = Field(0.9, gt=0, le=1, description="The cosine from which two documents are duplicates.")
    verify: bool | None = VERIFY
    max_pairs: int = Field(1_000_000, ge=0, le=20_000_000, description="0 skips the `pairs` table.")

    @field_serializer("verify")
    def _settled(self, verify: bool | None) -> bool:
        """A collection may bring the vectorizer, so the default is known only once the job is prepared."""
        return self.vectorizer.verifies(verify)

    tables = (
        ROWS,
        ResultTable("pairs"),
        ResultTable("groups", is_telling=True),
        ResultTable("members", "Groups, a row for each member"),
        ResultTable("conflicts", "Close, but different"),
        ResultTable("kept", "Without duplicates", is_documents=True),
    )
