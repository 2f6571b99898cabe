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
    tfidf, terms = study.tfidf, study.tfidf.lexicon.terms
    by_term = pc.sort_indices(terms).to_numpy()
    vocabulary = pa.table({"term": terms, "df": tfidf.frequencies, "idf": tfidf.lexicon.idf}).take(by_term)

    if job.vectorizer.norm == "l2":
        weights = study.term_vectors.matrix
    else:
        weights = normalized(tfidf.weights) if job.vectorizer.norm == "l1" else tfidf.weights
    shown = heaviest_first(weights, np.argsort(by_term), job.top_terms or len(by_term), study.team)

    pieces = []
    for start, stop in row_ranges(shown.offsets, 1 << 22):  # a map's offsets have 32 bits
        own = slice(shown.offsets[start], shown.offsets[stop])
        offsets = (shown.offsets[start : stop + 1] - own.start).astype(np.int32)
        pieces.append(pa.MapArray.from_arrays(offsets, terms.take(shown.terms[own]), shown.values[own]))
    columns = {"terms": pa.chunked_array(pieces)}
    if job.vectorizer.lsa is not None:
        reduced = project(weights, study.fit_components(weights), study.team)
        columns["vector"] = lists(np.arange(len(reduced) + 1) * reduced.shape[1], pa.array(reduced.ravel()))
    return Outcome(study.row_table(**columns), {"vocabulary": vocabulary})
