"""What is timed."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Case(NamedTuple):
    kind: str
    """A job type, a lookup, or `store`: into a collection and out again."""
    parameters: Mapping = MappingProxyType({})
    sent: str = "ndjson"
    received: str = "ndjson"


MODEL, LEARNT = "numbers", 10_000
"""The model that `predict` uses, and on how many documents it is trained at most."""
CASES = {
    "vectorize": Case("vectorize", {"top_terms": 10}),
    "matrix": Case("vectorize", received="npz"),
    "stemmed-pairs": Case("vectorize", {"top_terms": 10, "vectorizer": {"stem": True, "ngram_range": [1, 2]}}),
    "lsa": Case("vectorize", {"top_terms": 1, "vectorizer": {"lsa": 100}}, received="npz"),
    "neighbors": Case("neighbors"),
    "recall": Case("neighbors", {"recall": 0.9}),
    "duplicates": Case("duplicates", {"threshold": 0.9}),
    "duplicates-csv": Case("duplicates", {"threshold": 0.9}, "csv", "csv"),
    "duplicates-parquet": Case("duplicates", {"threshold": 0.9}, "parquet"),
    "cluster": Case("cluster", {"k": 20}),
    "cluster-auto": Case("cluster"),
    "classify": Case("train", {"target": "class"}),
    "logistic": Case("train", {"target": "class", "algorithm": "logistic"}),
    "regress": Case("train", {"target": "number"}),
    "predict": Case("predict", {"model": MODEL}),
    "store": Case("store"),
    "similar": Case("similar"),
    "search": Case("search"),
    "check": Case("check"),
}
LOOKUPS = ("similar", "search", "check")


def queries_among(texts: list[str]) -> list[str]:
    worded = [text[:2000] for text in texts[:1000] if re.search(r"\w\w", text)]
    return worded[:: len(worded) // 50 + 1]
