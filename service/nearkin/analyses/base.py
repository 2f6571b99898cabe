"""What every analysis gets, and what it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.analyses.model import Model
from nearkin.documents.columns import groups_of
from nearkin.documents.named_fields import has_field
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.lsa import as_matrix, fit_components, project
from nearkin.engine.partition import kept_apart
from nearkin.engine.score import Vectors, unit_vectors
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.strings import Strings
from nearkin.engine.tfidf import TfIdf, fit_tfidf
from nearkin.memory import give_memory_back
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.jobs import JobParameters


@dataclass(frozen=True)
class Inputs:
    documents: Documents
    against: Documents | None = None
    against_fields: list[str] | None = None
    model: Model | None = None


@dataclass(frozen=True)
class Outcome:
    rows: pa.Table
    """One row for each document."""
    tables: dict[str, pa.Table] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    job: JobParameters | None = None
    """The parameters, if the analysis chose some of them from the data."""
    model: Model | None = None


class Study:
    """A job's documents as texts, weights and vectors, each computed when it is first asked for.

    With `against`, that collection's documents are the first rows, and the job's own follow from `first_own`.
    """

    def __init__(self, inputs: Inputs, job: JobParameters, team: Team) -> None:
        self.documents, self.against, self.model = inputs.documents, inputs.against, inputs.model
        self.first_own = len(inputs.against or ())
        self.options = job.vectorizer
        self.text_fields = TextField.parse_all(job.text_fields)
        self.against_fields = TextField.parse_all(inputs.against_fields)
        self.warnings = job.warnings()
        self._counts: dict[str, int] = {}
        self._vectorizing = team.stage(0, 0.15)
        self.team = team.stage(0.15, 1)

    @cached_property
    def ids(self) -> pa.Array:
        return pa.concat_arrays([documents.ids() for documents in self._sides()])

    @cached_property
    def sequences(self) -> Array:
        return np.concatenate([documents.sequences() for documents in self._sides()])

    @cached_property
    def texts(self) -> pa.Array:
        if self.against is None:
            return self.documents.texts(self.text_fields)
        theirs, ours = self._aligned_fields()
        return pa.concat_arrays([self.against.texts(theirs), self.documents.texts(ours)])

    @cached_property
    def corpus(self) -> Corpus:
        fields = self.text_fields if self.against is None else self._aligned_fields()[0]
        return Corpus(Strings.of(self.texts), tuple(field.weight for field in fields))

    @cached_property
    def tfidf(self) -> TfIdf:
        tfidf = fit_tfidf(self.corpus, self.options, self._vectorizing, self.first_own or None)
        if self.options.idf == "plain":  # the only one that can be 0
            offsets, weighty = tfidf.weights.offsets[self.first_own :], offsets_of(tfidf.weights.values > 0)
            if weightless := int(((np.diff(offsets) > 0) & (np.diff(weighty[offsets]) == 0)).sum()):
                self.warnings.append(
                    f"{weightless} of the documents have only terms that are in every document, which weigh 0 under "
                    "`idf: plain`. They score 0 against everything. `idf: smooth` avoids that."
                )
        return tfidf

    @cached_property
    def term_vectors(self) -> Vectors:
        """Scales `tfidf.weights` in place."""
        return unit_vectors(self.tfidf.weights, len(self.tfidf.frequencies), self.team)

    @cached_property
    def vectors(self) -> Vectors:
        """What scores are computed on."""
        if self.options.lsa is None:
            return self.term_vectors
        reduced = project(self.term_vectors.matrix, self.components, self._vectorizing)
        return unit_vectors(as_matrix(reduced), reduced.shape[1], self.team)

    @cached_property
    def components(self) -> Array:
        return self.fit_components(self.term_vectors.matrix)

    def fit_components(self, weights: Matrix) -> Array:
        assert self.options.lsa is not None
        components = fit_components(weights, len(self.tfidf.frequencies), self.options.lsa, self._vectorizing)
        if components.shape[1] < self.options.lsa:
            self.warnings.append(f"`lsa`: These documents span at most {components.shape[1]} dimensions.")
        return components

    def vectors_within(self, fields: list[str] | None) -> Vectors:
        """Vectors under which two documents score 0 unless they agree in these fields."""
        if fields is None:
            return self.vectors
        for name in fields:
            if not has_field(self.documents, name):  # submission saw them unfiltered
                raise Problem(Code.INVALID_PARAMETER, f"`within`: No document that passes `filter` has {shown(name)}.")
        groups, is_alone = groups_of([[documents.column(name) for documents in self._sides()] for name in fields])
        self._counts["uncompared"] = lacking = int(is_alone[self.first_own :].sum())
        if lacking:
            names = " or ".join(map(shown, fields))
            self.warnings.append(f"`within`: {lacking:,} of the documents lack {names}, and were compared with none.")
        return kept_apart(self.vectors, groups)

    def documents_at(self, rows: Array) -> Documents:
        return Documents.concat(documents.table for documents in self._sides()).take(rows)

    def release_texts(self) -> None:
        """For an analysis that needs only weights. The texts are as large again."""
        _, size = self.tfidf, self.texts.nbytes
        del self.texts, self.corpus
        give_memory_back(size)

    def require_weights(self) -> None:
        if not self.vectors.squares.any():
            detail = f"Every term is in every document, and weighs 0 under `idf: {self.options.idf}`. Use `smooth`."
            raise Problem(Code.NO_TERMS, detail)

    def row_table(self, **columns: Any) -> pa.Table:
        return pa.table({"id": self.ids[self.first_own :], **columns, "document": self.sequences[self.first_own :]})

    def summary(self) -> dict[str, Any]:
        """An analysis that does not use `tfidf` gives `empty` and `terms` itself."""
        if "tfidf" not in vars(self):
            return {"documents": len(self.documents)}
        empty = int((np.diff(self.tfidf.weights.offsets)[self.first_own :] == 0).sum())
        terms = int((self.tfidf.frequencies > 0).sum())
        return {"documents": len(self.documents), "empty": empty, "terms": terms, **self._counts}

    def _sides(self) -> list[Documents]:
        return [self.documents] if self.against is None else [self.against, self.documents]

    def _aligned_fields(self) -> tuple[list[TextField], list[TextField]]:
        """One corpus has one list of weights. Where the sides' differ, each leaves the other's places blank."""
        theirs, ours = self.against_fields, self.text_fields
        if [field.weight for field in theirs] == [field.weight for field in ours]:
            return theirs, ours
        return theirs + [field.blank() for field in ours], [field.blank() for field in theirs] + ours


def lists(offsets: Array, items: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, items)
