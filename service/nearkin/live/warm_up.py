"""Compiles or loads the kernels that lookups and writes use."""

import numpy as np

from nearkin.analyses.warm_up import CHECKING, COUNTING, compile_if_needed, compiling_once
from nearkin.engine.lookup.index import Index
from nearkin.engine.lookup.queries import Comparer, query_at
from nearkin.engine.lookup.segment import COSINE, build_segment
from nearkin.engine.siphash import sip_hashes
from nearkin.engine.team import ALONE
from nearkin.engine.text.counting import count_terms
from nearkin.live.views import corpus_of
from nearkin.schema.documents import TextField
from nearkin.schema.vectorizer import Vectorizer


def warm_up_lookups() -> None:
    with compiling_once("lookups"):
        corpus = corpus_of(["red fox", "red hen"], [TextField("text")])
        with compiling_once(COUNTING):
            counts = count_terms(corpus, Vectorizer(), ALONE)
        index = Index(build_segment(counts, Vectorizer(), ALONE), Vectorizer())
        index = index.changed(np.array([0]), corpus)
        vectors = index.vectors(index.count(corpus))
        index.best(query_at(index, vectors), COSINE, 1)
        Comparer(vectors).scores_with(0)
        sip_hashes(corpus.texts.piece())  # for writes
    compile_if_needed(CHECKING)
