"""Compiles or loads the kernels that lookups use."""

import numpy as np

from nearkin.analyses.warm_up import compiling_once
from nearkin.engine.duplicates.search import find_duplicates
from nearkin.engine.lookup.index import Index
from nearkin.engine.lookup.queries import Comparer, query_at
from nearkin.engine.lookup.segment import COSINE, build_segment
from nearkin.engine.team import ALONE
from nearkin.engine.verification.wording import read_wording
from nearkin.live.sealed import corpus_of
from nearkin.schema.documents import TextField
from nearkin.schema.vectorizer import Vectorizer


def warm_up_lookups() -> None:
    with compiling_once("lookups"):
        corpus = corpus_of(["red fox", "red hen &amp; chicks"], [TextField("text")])
        index = Index(build_segment(corpus, Vectorizer(), ALONE), Vectorizer())
        index.add(corpus)
        index.refresh()
        vectors = index.vectors(index.count(corpus))
        index.best(query_at(index, vectors), COSINE, 1)
        Comparer(vectors).scores_with(0)
        texts = corpus.texts.arrow()
        find_duplicates(vectors, np.arange(2), 0.1, 1, lambda _: read_wording(texts, Vectorizer(), ALONE), ALONE)
