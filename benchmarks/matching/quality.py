"""Measures how right `nearkin.match` is, given nothing but the files. Each part prints a table."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

import nearkin
from benchmarks.matching.sets import LabelledSet, Pair, implied_pairs
from benchmarks.matching.tables import print_head, print_row, print_with_mean

ROUNDS, ANSWERS_A_ROUND = 5, 20
BINS = [(0.5, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, 1), (0.9, 1)]


def match(own: Path, other: Path | None = None, **options: object) -> nearkin.Result:
    return nearkin.match(own, against=other, **options)


def listed_pairs(labelled: LabelledSet, rows: Iterable[dict]) -> list[Pair]:
    rows = list(rows)
    return labelled.pairs([row["a"] for row in rows], [row["b"] for row in rows])


def found_pairs(labelled: LabelledSet, result: nearkin.Result) -> set[Pair]:
    """Returns the pairs that the entities imply in one list, and the accepted pairs in two."""
    if labelled.is_one_list:
        return implied_pairs(result.to_pandas())
    return set(listed_pairs(labelled, result.table("pairs")))


def accuracy(sets: list[LabelledSet]) -> None:
    """Prints pair precision, recall and F1, and then the calibration of the same runs."""
    accepted = []

    def row(labelled: LabelledSet) -> tuple:
        result = match(*labelled.files)
        rows = list(result.table("pairs"))
        pairs = listed_pairs(labelled, rows)
        accepted.extend((each["probability"], pair in labelled.truth) for each, pair in zip(rows, pairs, strict=True))
        return labelled.name, *labelled.scores(found_pairs(labelled, result)), labelled.scores(set(pairs)).f1

    print_with_mean(["set", "precision", "recall", "F1", "F1 of the table `pairs`"], map(row, sets))
    print_head("probability", "pairs of all sets", "mean probability", "share that is true")
    probabilities, is_true = np.array(accepted).reshape(-1, 2).T
    for low, high in BINS:
        if (inside := (probabilities >= low) & ((probabilities < high) | (high == 1))).any():
            print_row(f"{low} to {high}", f"{inside.sum():,}", probabilities[inside].mean(), is_true[inside].mean())


def answers(sets: list[LabelledSet]) -> None:
    """Prints the F1 after each round, in which the truth answers the top of `review`."""

    def row(labelled: LabelledSet) -> tuple:
        given, results = [], [match(*labelled.files)]
        for _ in range(ROUNDS):
            asked = listed_pairs(labelled, results[-1].table("review").head(ANSWERS_A_ROUND))
            given += [{"a": a, "b": b, "match": (a, b) in labelled.truth} for a, b in asked]
            results.append(match(*labelled.files, answers=given))
        return labelled.name, *(labelled.scores(found_pairs(labelled, result)).f1 for result in results)

    counts = [f"{ANSWERS_A_ROUND * (done + 1)} answers" for done in range(ROUNDS)]
    print_with_mean(["set", "F1 with none", *counts], map(row, sets))


def matched_share(*lists: pd.DataFrame) -> str:
    """Returns the share of the first list's records that get a match."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{side}.csv") for side in range(len(lists))]
        for records, file in zip(lists, files, strict=True):
            records.to_csv(file, index=False)
        try:
            rows = match(*files).to_pandas()
        except nearkin.NearkinError as refusal:
            return f"refused: {refusal}"
    is_matched = rows["entity"].duplicated(keep=False) if len(lists) == 1 else rows["match"].notna()
    return f"{is_matched.mean():.1%}"


def false_matches(sets: list[LabelledSet]) -> None:
    """Prints the share of records that get a match where none is true.

    Two lists of the same kind come from giving each entity to one side only. The list of another kind is that of the
    set half the way round, so the caller must order the sets such that those two have nothing in common.
    """
    print_head("set", "one list with no duplicates", "against the same kind", "against another set", "that set")
    for place, labelled in enumerate(sets):
        entities, stranger = labelled.entities(), sets[(place + len(sets) // 2) % len(sets)]
        distinct = [records[~each.duplicated()] for records, each in zip(labelled.lists, entities, strict=True)]
        sides = np.random.default_rng(0).integers(2, size=sum(map(len, entities)))
        own, other = labelled.lists[0][sides[entities[0]] == 0], labelled.lists[-1][sides[entities[-1]] == 1]
        unrelated = [matched_share(labelled.lists[0], stranger.lists[-1]), stranger.name] if sets[1:] else ["", ""]
        alone = distinct[-1 if labelled.is_names else 0]
        print_row(labelled.name, matched_share(alone), matched_share(own, other), *unrelated)


def nearest_by_trigrams(labelled: LabelledSet) -> dict[Pair, float]:
    """Returns each name's nearest in the other list, with the cosine of their TF-IDF vectors."""
    own, other = (records.set_index("id").iloc[:, 0] for records in labelled.lists)
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform([*own, *other])
    best = sp_matmul_topn(vectors[: len(own)], vectors[len(own) :].T.tocsr(), top_n=1).tocoo()
    return dict(zip(labelled.pairs(own.index[best.row], other.index[best.col]), best.data, strict=True))


def baseline(sets: list[LabelledSet]) -> None:
    """Prints the scores of character 3-grams on sets of names, at the threshold that gives the best mean F1."""
    if not all(labelled.is_names for labelled in sets):
        return
    nearest = [nearest_by_trigrams(labelled) for labelled in sets]

    def rows(threshold: float) -> list[tuple]:
        return [
            (labelled.name, *labelled.scores({pair for pair, cosine in cosines.items() if cosine >= threshold}))
            for labelled, cosines in zip(sets, nearest, strict=True)
        ]

    best = max(np.arange(100) / 100, key=lambda threshold: sum(row[-1] for row in rows(threshold)))
    print_with_mean([f"character 3-grams at {best}", "precision", "recall", "F1"], rows(best))


PARTS = {"accuracy": accuracy, "answers": answers, "false-matches": false_matches, "baseline": baseline}


def measure(sets: list[LabelledSet], parts: list[str]) -> None:
    """Runs the parts on the sets of records, and then on the sets of names, which have means of their own."""
    for is_names in (False, True):
        if family := [labelled for labelled in sets if labelled.is_names == is_names]:
            for part in parts:
                PARTS[part](family)
