"""Answers by scikit-learn and brute force, and corpora to ask about."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

SKLEARN = {"preset": "sklearn"}


def zipf_texts(count, words=12, vocabulary=3000, seed=0):
    """Common and rare words, as in real text, with copies and near-copies among them."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, vocabulary + 1)
    names = np.array([f"w{word}" for word in range(vocabulary)], object)
    drawn = names[random.choice(vocabulary, (count, 2 * words), p=shares / shares.sum())]
    texts = []
    for row in drawn:
        text = " ".join(row[: random.integers(1, len(row))].tolist())
        if texts and random.random() < 0.15:
            text = texts[random.integers(len(texts))] + (f" {row[0]}" if random.random() < 0.6 else "")
        texts.append(text)
    return texts


def cosines(texts, **options):
    matrix = TfidfVectorizer(**options).fit_transform(texts)
    return (matrix @ matrix.T).toarray().round(12)


def assert_close(found, expected, tolerance=2e-12):
    """`pytest.approx` would compare the elements one by one, in Python."""
    assert np.shape(found) == np.shape(expected)
    assert np.abs(np.subtract(found, expected)).max(initial=0) <= tolerance


def assert_neighbors(rows, scores, k, min_score=0):
    """`scores` has a row for each query. Where it should not match, put 0."""
    assert len(rows) == len(scores)
    for row, own in zip(rows, scores, strict=True):
        best = np.argsort(-own.round(10), kind="stable")[:k]
        best = best[(own[best] > 0) & (own[best] >= min_score)]
        assert [each["id"] for each in row["neighbors"]] == best.tolist()
        assert_close([each["score"] for each in row["neighbors"]], own[best])


def without_self(scores):
    return scores - np.diag(np.diag(scores))


def duplicates_of(scores, threshold):
    kept, found = [], []
    for row, own in enumerate(scores):
        best = kept[np.argmax(own[kept].round(10))] if kept else None
        found.append(best if best is not None and own[best] >= threshold else None)
        kept += [row] if found[-1] is None else []
    return found


def pairs_of(texts, scores, threshold):
    """(a, b), best first."""
    firsts = {}
    originals = np.array([firsts.setdefault(text, row) for row, text in enumerate(texts)])
    is_first = originals == np.arange(len(texts))
    pairs = [(a, b) for a, b in np.argwhere(np.triu(scores >= threshold, 1) & is_first & is_first[:, None]).tolist()]
    pairs += [(originals[row], row) for row in np.flatnonzero(~is_first) if scores[row, row] > 0]
    return sorted(pairs, key=lambda pair: (-round(scores[pair], 10), pair[1], pair[0]))
