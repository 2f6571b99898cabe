"""Fits the coefficients that Nearkin ships, and scores each set with coefficients fitted without its family.

python -m benchmarks.matching.fit people=FOLDER,FOLDER products=FOLDER ...
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.matching.quality import ANSWERS_A_ROUND, ROUNDS
from benchmarks.matching.sets import LabelledSet, find_sets, implied_pairs
from benchmarks.matching.tables import print_with_mean
from benchmarks.matching.tasks import Task, variants
from nearkin.engine.matching.decisions import Matches
from nearkin.engine.matching.learning import fit_logistic, learn, score
from nearkin.engine.matching.linkage import ComparedLists, compare_lists, match_records
from nearkin.engine.matching.lists import Answers, Rules
from nearkin.engine.matching.scoring import NAMES
from nearkin.engine.stages import Stages
from nearkin.engine.team import ALONE

AGAINST = ("conflicting_", "extra_", "other_", "too_little_")
BOUNDS = {name: (None, 0) if name.startswith(AGAINST) else (0, None) for name in NAMES} | {
    "constant": (None, None),
    "one_list": (None, None),
    "all_words_found": (0.5, None),
    "near_copy": (3, None),
    "same_date": (1, None),
    "same_email": (1, None),
    "same_identifier": (1, None),
    "two_identifiers": (1, None),
    "other_identifier": (None, -1.5),
    "other_person": (None, -0.7),
    "unexplained_other_person": (None, -2.5),
}
"""Agreement may never count against a pair, nor a difference for it, whatever one set suggests.

The last ones are what anyone knows of such records. Long lists learn that by themselves, so a fit would leave it out.
"""
START = np.array([{"cosine": 12.0, "constant": -8.0}.get(name, 0.0) for name in NAMES])
SPREADS, REFITS = np.array([100.0 if name == "constant" else 25.0 for name in NAMES]), 6


@dataclass
class Example:
    """A task, and a weighted sample of its pairs."""

    family: str
    task: Task
    compared: ComparedLists
    places: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, family: str, task: Task, random: np.random.Generator) -> "Example":
        compared = compare_lists(task.lists, Rules(), None, Stages())
        scorer = compared.candidates.scorer
        labels = task.entities[scorer.pairs.a] == task.entities[scorer.pairs.b]
        strata = np.where(labels, 0, 1 + (scorer.found.cosines < 0.45))
        rates = (np.array([1000, 1500, 500]) / np.bincount(strata, minlength=3).clip(min=1)).clip(max=1)[strata]
        places = np.flatnonzero(random.random(len(rates)) < rates)
        weights = importance(task) / rates[places] / (labels.sum() + min(task.lists.rows, 3000) / 10 + 50)
        return cls(family, task, compared, places, labels[places], weights)


def importance(task: Task) -> int:
    """A set as it is counts nearly as much as all that is made from it."""
    return {"as it is": 12, "names and a date": 4, "typed again": 2}.get(task.shape, 1)


def fit(examples: list[Example]) -> np.ndarray:
    """The features depend on what each job learns under the coefficients, so the two are found in turns."""
    families = {example.family for example in examples}
    totals = {name: sum(importance(each.task) for each in examples if each.family == name) for name in families}
    labels = np.concatenate([example.labels for example in examples])
    weights = np.concatenate([example.weights / totals[example.family] for example in examples])
    coefficients = START
    for refit in range(REFITS):
        designs, offsets = [], []
        for example in examples:
            scorer, _, answered, _ = candidates = example.compared.candidates
            learnt = learn(candidates, coefficients, ALONE)
            designs.append(scorer.design(example.places, learnt.field_weights))
            offsets.append(learnt.prior + (score(scorer, learnt, answered) - scorer.log_odds(learnt))[example.places])
        best = fit_logistic(
            np.vstack(designs), labels, weights, np.concatenate(offsets), SPREADS, list(BOUNDS.values())
        )
        coefficients = (coefficients + best) / 2 if refit else best  # whole steps would swing to and fro
    return coefficients.round(2)


def scores(labelled: LabelledSet, task: Task, coefficients: np.ndarray) -> tuple[float, float]:
    """Gives the F1 with no answers, and after the rounds of them."""
    ids = np.concatenate([records["id"].to_numpy() for records in labelled.lists[::-1]])

    def f1(found: Matches) -> float:
        if labelled.is_one_list:
            return labelled.scores(implied_pairs(pd.DataFrame({"id": ids, "entity": found.entities}))).f1
        return labelled.scores(
            set(zip(ids[found.a[found.is_accepted]], ids[found.b[found.is_accepted]], strict=True))
        ).f1

    def matched(answers: Answers) -> Matches:
        return match_records(task.lists, Rules(answers=answers), None, Stages(), coefficients)[0]

    answers, results = Answers(), [matched(Answers())]
    for _ in range(ROUNDS):
        asked = results[-1].review[:ANSWERS_A_ROUND]
        a, b = results[-1].a[asked], results[-1].b[asked]
        truths = [pair in labelled.truth for pair in labelled.pairs(ids[a], ids[b])]
        answers = Answers(*map(np.append, answers, (a, b, np.array(truths, np.bool_))))
        results.append(matched(answers))
    return f1(results[0]), f1(results[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+", metavar="FAMILY=FOLDER,FOLDER")
    parser.add_argument("--left-out", action="store_true", help="Also score each family, fitted without it.")
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    named = (family.split("=") for family in arguments.families)
    sets = {name: find_sets(list(map(Path, folders.split(",")))) for name, folders in named}
    tasks = {name: list(map(Task.of, family)) for name, family in sets.items()}
    examples = [
        Example.of(name, each, random) for name in tasks for task in tasks[name] for each in variants(task, random)
    ]
    for name, value in zip(NAMES, fit(examples), strict=True):
        print(f'    "{name}": {value},')
    if arguments.left_out:
        without = {name: fit([example for example in examples if example.family != name]) for name in sets}
        rows = [
            (labelled.name, *scores(labelled, task, without[name]))
            for name in sets
            for labelled, task in zip(sets[name], tasks[name], strict=True)
        ]
        print_with_mean(["set, without its family", "F1", f"with {ROUNDS * ANSWERS_A_ROUND} answers"], rows)


if __name__ == "__main__":
    main()
