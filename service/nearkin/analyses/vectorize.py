"""Each document's TF-IDF weights, and the vocabulary."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, Outcome, lists
from nearkin.analyses.encoding import fitting_warnings, term_summary
from nearkin.analyses.sides import Keys
from nearkin.documents.partitions import ResultPartition
from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.export import alphabetical, fit_export, heaviest_first
from nearkin.engine.lsa import project
from nearkin.engine.stages import Deferred, task
from nearkin.engine.team import Team, row_ranges
from nearkin.engine.tfidf import Blanks
from nearkin.schema.similarity import VectorizeJob

WARM_UP = [
    {"vectorizer": {"preset": "sklearn", "min_df": 2}},
    {"vectorizer": {"stop_words": ["one"], "ngram_range": [1, 2], "strip": ["numbers"]}},
    {"vectorizer": {"analyzer": "char"}},
    {"vectorizer": {"analyzer": "char_wb"}},
]


class _Showing(NamedTuple):
    terms: pa.Array
    ranks: Array  # (terms): in alphabetical order
    most: int
    components: Array | None


def vectorize(context: Context, job: VectorizeJob) -> Outcome:
    stages, options = context.stages, job.vectorizer
    counted_at, fitted_at = (0.1, 0.8) if options.lsa else (0.4, 0.45)
    counted = context.own.count(options, stages.during(0, counted_at))
    vectorizer, frequencies, weights, components = fit_export(counted, options, stages.during(counted_at, fitted_at))
    by_term, ranks = alphabetical(vectorizer.terms)
    vocabulary = pa.table({"term": vectorizer.terms, "df": frequencies, "idf": vectorizer.idf}).take(by_term)

    showing = partial(_rows, _Showing(vectorizer.terms, ranks, job.top_terms or len(ranks), components))
    partitions = list(zip(context.own.partition_keys, weights, strict=True))
    rows, own_blanks = zip(*stages.during(fitted_at, 1).map(showing, partitions), strict=True)
    blanks = Blanks.total(own_blanks)
    context.warnings.extend(fitting_warnings(options, blanks, components))
    return Outcome(rows, {"vocabulary": vocabulary}, term_summary(blanks, frequencies))


@task
def _rows(
    showing: _Showing, partition: tuple[Deferred[Keys], Deferred[Matrix]], team: Team
) -> tuple[ResultPartition, Blanks]:
    keys, weights = partition[0].get(), partition[1].get(team)

    def term_maps(rows: tuple[int, int]) -> tuple[pa.Array, Array]:
        shown = heaviest_first(weights.between(*rows), showing.ranks, showing.most)
        terms = pa.DictionaryArray.from_arrays(shown.terms, showing.terms, safe=False)
        has_weight = np.append(shown.values, 0)[shown.offsets[:-1]] > 0
        return pa.MapArray.from_arrays(shown.offsets.astype(np.int32), terms, shown.values), has_weight

    maps, has_weight = zip(*team.map(term_maps, row_ranges(weights.offsets, 1 << 17)), strict=True)
    columns = {"terms": pa.chunked_array(maps)}
    if showing.components is not None:
        reduced = project(weights, showing.components, team)
        columns["vector"] = lists(np.arange(len(reduced) + 1) * reduced.shape[1], pa.array(reduced.ravel()))
    return keys.result(**columns), Blanks.of(weights, np.concatenate(has_weight))
