"""The parameters of clustering."""

from typing import Literal

from pydantic import Field

from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters


class ClusterJob(JobParameters):
    """Groups the documents by topic."""

    type: Literal["cluster"]
    k: int = Field(ge=1, le=2000)
    seed: int = Field(0, ge=0, lt=2**63)

    def check_size(self, documents: int, max_cells: int) -> None:
        if self.k > documents:
            detail = f"`k`: {self.k} clusters need at least {self.k} documents, and there are {documents}. Lower `k`."
            raise Problem(Code.INVALID_PARAMETER, detail)
