"""Each document's TF-IDF weights, and the vocabulary."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Outcome, Study, lists
from nearkin.engine.export import heaviest_first, normalized
from nearkin.engine.lsa import project
from nearkin.engine.team import row_ranges
from nearkin.schema.similarity import VectorizeJob

WARM_UP = [
    {"vectorizer": {"preset": "sklearn", "min_df": 2}},
    {"vectorizer": {"stop_words": ["one"], "ngram_range": [1, 2], "strip": ["numbers"]}},
    {"vectorizer": {"analyzer": "char"}},
    {"vectorizer": {"analyzer": "char_wb"}},
]


def vectorize(study: Study, job: VectorizeJob) -> Outcome:
    study.release_texts()
    tfidf, terms = study.tfidf, study.tfidf.lexicon.terms
    by_term = pc.sort_indices(terms).to_numpy()
    vocabulary = pa.table({"term": terms, "df": tfidf.frequencies, "idf": tfidf.lexicon.idf}).take(by_term)

    if job.vectorizer.norm == "l2":
        weights = study.term_vectors.matrix
    else:
        weights = normalized(tfidf.weights) if job.vectorizer.norm == "l1" else tfidf.weights
    ranks = np.empty_like(by_term)
    ranks[by_term] = np.arange(len(by_term))

    def term_maps(rows: tuple[int, int]) -> pa.Array:
        some = weights._replace(offsets=weights.offsets[rows[0] : rows[1] + 1])
        shown = heaviest_first(some, ranks, job.top_terms or len(ranks))
        return pa.MapArray.from_arrays(shown.offsets.astype(np.int32), terms.take(shown.terms), shown.values)

    columns = {"terms": pa.chunked_array(study.team.map(term_maps, row_ranges(weights.offsets, 1 << 17)))}
    if job.vectorizer.lsa is not None:
        reduced = project(weights, study.fit_components(weights), study.team)
        columns["vector"] = lists(np.arange(len(reduced) + 1) * reduced.shape[1], pa.array(reduced.ravel()))
    return Outcome(study.row_table(**columns), {"vocabulary": vocabulary})
