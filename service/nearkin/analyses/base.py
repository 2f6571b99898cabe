"""What every analysis gets, and what it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.lsa import as_matrix, reduce_dimensions
from nearkin.engine.score import Vectors, unit_vectors
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.strings import Strings
from nearkin.engine.tfidf import TfIdf, fit_tfidf
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters


@dataclass(frozen=True)
class Outcome:
    rows: pa.Table
    """One row for each document."""
    tables: dict[str, pa.Table] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)


class Study:
    """A job's documents as texts, weights and vectors, each computed when it is first asked for."""

    def __init__(self, documents: Documents, job: JobParameters, team: Team) -> None:
        self.documents, self.options = documents, job.vectorizer
        self.text_fields = [TextField.parse(spelling) for spelling in job.text_fields or ["text"]]
        self.warnings = job.vectorizer.warnings()
        self._vectorizing = team.stage(0, 0.15)
        self.team = team.stage(0.15, 1)

    @cached_property
    def ids(self) -> pa.Array:
        return self.documents.ids()

    @cached_property
    def texts(self) -> pa.Array:
        return self.documents.texts(self.text_fields)

    @cached_property
    def tfidf(self) -> TfIdf:
        corpus = Corpus(Strings.of(self.texts), tuple(field.weight for field in self.text_fields))
        return fit_tfidf(corpus, self.options, self._vectorizing)

    @cached_property
    def term_vectors(self) -> Vectors:
        """Scales `tfidf.weights` in place."""
        vectors = unit_vectors(self.tfidf.weights, len(self.tfidf.terms), self.team)
        weightless = int(((vectors.squares == 0) & (np.diff(vectors.matrix.offsets) > 0)).sum())
        if weightless:
            self.warnings.append(
                f"{weightless} of the documents have only terms that are in every document, which weigh 0 under "
                f"`idf: {self.options.idf}`. They score 0 against everything. `idf: smooth` avoids that."
            )
        return vectors

    @cached_property
    def vectors(self) -> Vectors:
        """What scores are computed on."""
        if self.options.lsa is None:
            return self.term_vectors
        reduced = self.reduced(self.term_vectors.matrix)
        return unit_vectors(as_matrix(reduced), reduced.shape[1], self.team)

    def reduced(self, weights: Matrix) -> Array:
        assert self.options.lsa is not None
        reduced = reduce_dimensions(weights, len(self.tfidf.terms), self.options.lsa)
        if reduced.shape[1] < self.options.lsa:
            self.warnings.append(f"`lsa`: These documents span at most {reduced.shape[1]} dimensions.")
        return reduced

    def require_weights(self) -> None:
        if not self.vectors.squares.any():
            detail = f"Every term is in every document, and weighs 0 under `idf: {self.options.idf}`. Use `smooth`."
            raise Problem(Code.NO_TERMS, detail)

    def row_table(self, **columns: Any) -> pa.Table:
        return pa.table({"id": self.ids, **columns, "document": self.documents.sequences()})

    def summary(self) -> dict[str, Any]:
        empty = int((np.diff(self.tfidf.weights.offsets) == 0).sum())
        return {"documents": len(self.documents), "empty": empty, "terms": len(self.tfidf.terms)}


def lists(offsets: Array, items: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, items)
