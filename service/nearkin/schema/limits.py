"""The limits on what a request may bring. Each is a setting."""

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from nearkin.schema.errors import Code, Problem


class Limits(BaseModel):
    max_body_bytes: PositiveInt = 2 << 30
    max_unpacked_bytes: PositiveInt = 2 << 30
    max_documents: PositiveInt = 5_000_000
    max_deleted_ids: PositiveInt = 1_000_000
    max_document_bytes: PositiveInt = 128 << 20
    max_nesting: int = Field(64, ge=1, le=200)
    max_k: PositiveInt = 10_000
    max_result_cells: PositiveInt = 100_000_000
    max_trials: PositiveInt = 5000
    max_queued_jobs: PositiveInt = 10_000
    max_requests_per_second: PositiveInt = 10_000
    max_site_queries_per_second: PositiveInt = 500
    max_wait_seconds: PositiveFloat = 60
    max_job_seconds: PositiveFloat = 6 * 3600
    partition_bytes: PositiveInt = 8 << 20
    piece_bytes: PositiveInt = 4 << 20
    max_store_share: float = Field(0.8, gt=0, le=1)

    def check_k(self, k: int) -> None:
        if k > self.max_k:
            raise Problem(Code.INVALID_PARAMETER, f"`k`: {k:,} passes the limit of {self.max_k:,} (NEARKIN_MAX_K).")

    def check_documents(self, count: int) -> None:
        if count > self.max_documents:
            detail = f"{count:,} documents pass the limit of {self.max_documents:,} (NEARKIN_MAX_DOCUMENTS)."
            raise Problem(Code.TOO_LARGE, f"{detail} Add them to a collection in several requests.")

    def check_deleted_ids(self, count: int) -> None:
        if count > self.max_deleted_ids:
            detail = f"`ids`: {count:,} pass the limit of {self.max_deleted_ids:,} (NEARKIN_MAX_DELETED_IDS)."
            raise Problem(Code.TOO_LARGE, f"{detail} Send several requests, or a `filter`.")
