"""python -m benchmarks.relevance topics|queries|matches CORPUS...: how good the answers are, by a corpus's truth.

`queries` reads NAME.queries.jsonl beside NAME.jsonl, and `matches` reads NAME.pairs.jsonl.
"""

import json
import sys
from collections import defaultdict

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.harness import Corpus
from benchmarks.service import serving
from tests.service import Api, ok

SHORT_NAMES = {"analyzer": "char_wb", "ngram_range": [3, 3], "idf": "bm25"}
"""What docs/duplicates.md recommends."""


def beside(corpus: Corpus, kind: str) -> list[dict]:
    path = corpus.paths[0]
    return [json.loads(line) for line in Corpus((path.with_name(path.name.replace(".", f".{kind}.", 1)),)).lines()]


def topics(api: Api, corpus: Corpus) -> str:
    texts, labels = corpus.column("text"), np.array(corpus.column("label"))

    def peer(**options) -> float:
        matrix = TfidfVectorizer(**options).fit_transform(texts)
        scores = (matrix @ matrix.T).toarray() - 2 * np.eye(len(texts))
        best = np.argsort(-scores, kind="stable")[:, :10]
        return np.mean((labels[best] == labels[:, None]) & (np.take_along_axis(scores, best, 1) > 0))

    rows = api.rows(api.run("neighbors", texts))
    ours = sum(labels[each["id"]] == labels[row["id"]] for row in rows for each in row["neighbors"]) / (10 * len(rows))
    by_characters = peer(analyzer="char_wb", ngram_range=(2, 3))
    return f"precision at 10: Nearkin {ours:.4f}; scikit-learn {peer():.4f}, with char_wb 2-3 {by_characters:.4f}"


def queries(api: Api, corpus: Corpus) -> str:
    import bm25s

    ids, texts, asked = corpus.column("id"), corpus.column("text"), beside(corpus, "queries")
    discounts = 1 / np.log2(np.arange(2, 12))

    def ndcg(rankings: list[list]) -> float:
        gains = [
            sum(discount for discount, id in zip(discounts, ranking, strict=False) if id in query["relevant"])
            / discounts[: len(query["relevant"])].sum()
            for ranking, query in zip(rankings, asked, strict=True)
        ]
        return np.mean(gains)

    api.put("/v1/collections/texts", json={"vectorizer": {"preset": "sklearn"}})
    api.write("texts", [{"id": id, "text": text} for id, text in zip(ids, texts, strict=True)], replace_all=True)
    answers = ok(api.post("/v1/collections/texts/search", json=[{"query": query["text"]} for query in asked]))
    peer = bm25s.BM25()
    peer.index(bm25s.tokenize(texts, stopwords=None, show_progress=False), show_progress=False)
    tokens = bm25s.tokenize([query["text"] for query in asked], stopwords=None, show_progress=False)
    theirs = [[ids[row] for row in rows] for rows in peer.retrieve(tokens, k=10, show_progress=False).documents]
    ours = [[hit["id"] for hit in each["results"]] for each in answers]
    return f"nDCG@10: Nearkin {ndcg(ours):.4f}; bm25s {ndcg(theirs):.4f}"


def matches(api: Api, corpus: Corpus) -> str:
    sides, partners = defaultdict(list), defaultdict(set)
    for document in map(json.loads, corpus.lines()):
        sides[document["source"]].append(document)
    for pair in beside(corpus, "pairs"):
        partners[pair["a"]].add(pair["b"])
        partners[pair["b"]].add(pair["a"])
    api.put("/v1/collections/names", json={"vectorizer": SHORT_NAMES})
    shares = []
    for ours, theirs in (list(sides), list(sides)[::-1]):
        api.write("names", sides[theirs], replace_all=True)
        rows = [
            row for row in api.rows(api.run("neighbors", sides[ours], against="names", k=1)) if row["id"] in partners
        ]
        right = np.mean([any(each["id"] in partners[row["id"]] for each in row["neighbors"]) for row in rows])
        shares.append(f"{ours} in {theirs} {right:.1%}")
    return f"top match right: {'; '.join(shares)}"


if __name__ == "__main__":
    measure = {"topics": topics, "queries": queries, "matches": matches}[sys.argv[1]]
    with serving() as service:
        for each in map(Corpus.parse, sys.argv[2:]):
            print(f"{each.name}, {measure(service, each)}", flush=True)
