"""Reads labelled sets, and scores matches against their truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

Pair = tuple[str, str]


class Scores(NamedTuple):
    precision: float
    recall: float
    f1: float


def read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def implied_pairs(entities: pd.DataFrame) -> set[Pair]:
    """Returns every pair of ids that have the same `entity`."""
    groups: dict[str, list[str]] = {}
    for id, entity in zip(entities["id"].tolist(), entities["entity"].tolist(), strict=True):
        groups.setdefault(entity, []).append(id)
    return {pair for ids in groups.values() for pair in combinations(sorted(ids), 2)}


@dataclass(frozen=True)
class LabelledSet:
    """Holds one list, or a list and the one that it is matched against. A true pair names the lists in that order."""

    name: str
    files: list[Path]
    lists: list[pd.DataFrame]
    truth: set[Pair]

    @classmethod
    def read(cls, folder: Path) -> "LabelledSet":
        """Reads `records`, or `a` and `b`. In a set of names, `a` is the reference in which `b` is looked up."""
        paths = {path.name.partition(".")[0]: path for path in folder.glob("*.csv*")}
        files = [paths["records"]] if "records" in paths else [paths["a"], paths["b"]]
        labelled = cls(folder.name, files, [read_csv(file) for file in files], set())
        matches = read_csv(paths["matches"])
        labelled.truth.update(labelled.pairs(matches["a_id"].tolist(), matches["b_id"].tolist()))
        return labelled.swapped() if labelled.is_names else labelled

    @property
    def is_one_list(self) -> bool:
        return len(self.lists) == 1

    @property
    def is_names(self) -> bool:
        return not self.is_one_list and all(len(records.columns) == 2 for records in self.lists)

    def swapped(self) -> "LabelledSet":
        if self.is_one_list:
            return self
        return LabelledSet(self.name, self.files[::-1], self.lists[::-1], {(b, a) for a, b in self.truth})

    def pairs(self, first: Iterable[str], second: Iterable[str]) -> list[Pair]:
        """Spells pairs as `truth` does: in one list, the lesser id comes first."""
        return [(b, a) if self.is_one_list and b < a else (a, b) for a, b in zip(first, second, strict=True)]

    def scores(self, found: set[Pair]) -> Scores:
        right = len(found & self.truth)
        return Scores(right / max(1, len(found)), right / len(self.truth), 2 * right / (len(found) + len(self.truth)))

    def entities(self) -> list[pd.Series]:
        """Numbers the true entities, and returns each record's number, list by list."""
        members = [[(side, id) for id in records["id"]] for side, records in enumerate(self.lists)]
        groups = DisjointSet(member for side in members for member in side)
        for a, b in self.truth:
            groups.merge((0, a), (len(members) - 1, b))
        numbers: dict[tuple[int, str], int] = {}
        return [pd.Series([numbers.setdefault(groups[each], len(numbers)) for each in side]) for side in members]


def find_sets(folders: list[Path]) -> list[LabelledSet]:
    """Reads the sets in these folders and below them."""
    sets = []
    for folder in folders:
        if not (found := sorted(folder.rglob("matches.csv*"))):
            raise SystemExit(f"There is no matches.csv in {folder} or below it.")
        sets += [LabelledSet.read(path.parent) for path in found]
    return sets
