"""Each document's TF-IDF weights, and the vocabulary."""

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, Outcome, lists
from nearkin.analyses.encoding import fitting_warnings, term_summary
from nearkin.engine.export import alphabetical, fit_export, heaviest_first
from nearkin.engine.lsa import project
from nearkin.engine.team import row_ranges
from nearkin.schema.similarity import VectorizeJob

WARM_UP = [
    {"vectorizer": {"preset": "sklearn", "min_df": 2}},
    {"vectorizer": {"stop_words": ["one"], "ngram_range": [1, 2], "strip": ["numbers"]}},
    {"vectorizer": {"analyzer": "char"}},
    {"vectorizer": {"analyzer": "char_wb"}},
]


def vectorize(context: Context, job: VectorizeJob) -> Outcome:
    team = context.team
    vectorizer, frequencies, weights, components = fit_export(
        context.own.read_texts(), job.vectorizer, team.during(0, 0.8)
    )
    context.warnings.extend(fitting_warnings(job.vectorizer, weights, components))
    terms = vectorizer.terms
    by_term, ranks = alphabetical(terms)
    vocabulary = pa.table({"term": terms, "df": frequencies, "idf": vectorizer.idf}).take(by_term)

    def term_maps(rows: tuple[int, int]) -> pa.Array:
        shown = heaviest_first(weights.between(*rows), ranks, job.top_terms or len(ranks))
        keys = pa.DictionaryArray.from_arrays(shown.terms, terms, safe=False)
        return pa.MapArray.from_arrays(shown.offsets.astype(np.int32), keys, shown.values)

    columns = {"terms": pa.chunked_array(team.map(term_maps, row_ranges(weights.offsets, 1 << 17)))}
    if components is not None:
        reduced = project(weights, components, team.during(0.8, 1))
        columns["vector"] = lists(np.arange(len(reduced) + 1) * reduced.shape[1], pa.array(reduced.ravel()))
    return Outcome(context.row_table(**columns), {"vocabulary": vocabulary}, term_summary(weights, frequencies))
