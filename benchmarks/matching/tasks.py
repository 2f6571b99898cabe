"""Makes many matching tasks from one labelled set, so that the fitted coefficients meet lists of every shape."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.matching.sets import LabelledSet
from nearkin.analyses.base import Context
from nearkin.analyses.match.fields import choose_fields, read_lists
from nearkin.analyses.sides import Side
from nearkin.documents.partitions import in_partitions
from nearkin.engine.matching.linkage import compare_lists
from nearkin.engine.matching.lists import Kind, Lists, Rules
from nearkin.engine.stages import Stages
from nearkin.library.jobs import InProcessJob

MOST_ROWS = 6000
PERSONAL = Kind.DATE, Kind.EMAIL, Kind.CODE
MODEL_NUMBER = re.compile(r"(?<=[A-Za-z] )[0-9]{1,4}(?=[A-Za-z]{2}\b| |$)")


class Task(NamedTuple):
    shape: str
    lists: Lists
    entities: np.ndarray

    @classmethod
    def of(cls, labelled: LabelledSet) -> "Task":
        """Reads the set's files as a job does."""
        own, *against = labelled.files
        loaded = InProcessJob("match", {"against": against[0]} if against else {}).load(own)
        sides = [Side(in_partitions(each), [], Stages()) for each in (loaded.documents, loaded.against) if each]
        context = Context(sides[0], sides[1] if against else None, None, Stages(), [])
        fields = choose_fields(context, loaded.job)
        lists = Lists(read_lists(context, fields), [field.kind for field in fields], len(context.reference or ()))
        return cls("as it is", lists, np.concatenate(labelled.entities()[::-1]))

    def only(self, shape: str, own: np.ndarray, reference: np.ndarray | None = None) -> "Task":
        rows = own if reference is None else np.append(reference, own)
        lists = Lists([column.take(rows) for column in self.lists.columns], self.lists.kinds, len(rows) - len(own))
        return Task(shape, lists, self.entities[rows])

    def where(self, shape: str, is_kept: np.ndarray) -> "Task":
        rows, first = np.flatnonzero(is_kept), self.lists.reference_rows
        return self.only(shape, rows[rows >= first], rows[rows < first])

    def with_fields(self, shape: str, fields: list[int]) -> "Task":
        columns, kinds = ([each[field] for field in fields] for each in self.lists[:2])
        return Task(shape, self.lists._replace(columns=columns, kinds=kinds), self.entities)

    def in_one_field(self, shape: str) -> "Task":
        space = pa.scalar(" ", pa.large_string())
        joined = pc.binary_join_element_wise(*self.lists.columns, space, null_handling="replace")
        return Task(shape, self.lists._replace(columns=[joined], kinds=[Kind.NAME]), self.entities)

    def true_pairs(self) -> int:
        first = self.lists.reference_rows
        reference, own = (
            np.bincount(side, minlength=self.entities.max() + 1) for side in np.split(self.entities, [first])
        )
        return int(reference @ own if first else own @ (own - 1) // 2)


def look_alikes(task: Task, random: np.random.Generator) -> Task:
    """Gives a short list of some matches, and as many of the closest pairs that are none."""
    scorer = compare_lists(task.lists, Rules(), None, Stages()).candidates.scorer
    is_true = task.entities[scorer.pairs.a] == task.entities[scorer.pairs.b]
    closest = np.argsort(np.where(is_true, np.inf, -scorer.found.cosines))[: max(is_true.sum() // 2, 30)]
    places = np.append(random.choice(np.flatnonzero(is_true), 15), random.choice(closest, 15))
    return task.where("look-alikes", np.isin(np.arange(task.lists.rows), np.array(scorer.pairs)[:, places]))


def typed_again(task: Task, random: np.random.Generator) -> Task:
    """Adds to a list with no duplicates what public sets have too few of, and people's lists have.

    Records that are typed again with a slip or two are matches. The next model, a relative and a record that is blank
    but for one common value are none.
    """
    records = list(zip(*(column.to_pylist() for column in task.lists.columns), strict=True))
    kinds, share, added = task.lists.kinds, 0.2 * random.uniform(0.15, 1) ** 2, []
    counts = [Counter(values) for values in zip(*records, strict=True)]

    def slip(value: str | None) -> str | None:
        words = (value or "").split()
        places = [place for place, word in enumerate(words) if word.isalpha() and len(word) > 4]
        if not places or random.random() > 1.5 / len(kinds):
            return value
        place = random.choice(places)
        word, at = words[place], random.integers(1, len(words[place]) - 1)
        typos = word[:at] + word[at + 1 :], word[:at] + "e" + word[at + 1 :], word[:at] + word[at - 1 :]
        words[place] = random.choice([*typos, word[:4], "" if place > 1 else word.upper()])
        return " ".join(words)

    for record, entity in zip(records, task.entities, strict=True):
        if random.random() < share:
            added += [(list(map(slip, record)), entity) for _ in range(1 if random.random() < 0.97 else 10)]
        if random.random() < share:
            field, stranger = random.integers(len(kinds)), records[random.integers(len(records))]
            if MODEL_NUMBER.search(record[0] or ""):
                added.append(
                    ([MODEL_NUMBER.sub(lambda number: str(int(number[0]) + 1), record[0], 1), *record[1:]], None)
                )
            elif kinds[0] == Kind.PERSON and record[0] and stranger[0] not in (None, record[0]):
                is_replaced = [kind == Kind.PERSON or (kind in PERSONAL and random.random() < 0.7) for kind in kinds]
                added.append(([both[new] for *both, new in zip(record, stranger, is_replaced, strict=True)], None))
            elif counts[field][record[field]] > 3:
                added.append(([value if place == field else None for place, value in enumerate(record)], None))

    columns = [
        pa.array(values, pa.large_string()) for values in zip(*records, *(each for each, _ in added), strict=True)
    ]
    entities = [
        task.entities.max() + 1 + place if entity is None else entity for place, (_, entity) in enumerate(added)
    ]
    return Task(task.shape, task.lists._replace(columns=columns), np.append(task.entities, entities).astype(int))


def variants(task: Task, random: np.random.Generator) -> Iterator[Task]:
    yield task
    if task.lists.rows > MOST_ROWS:
        task = task.where(
            "", random.random(task.entities.max() + 1)[task.entities] < min(0.5, 2 * MOST_ROWS / task.lists.rows)
        )
    entities, first, fields = task.entities, task.lists.reference_rows, len(task.lists.kinds)
    rows, is_repeated = np.arange(len(entities)), np.bincount(entities)[entities] > 1
    shuffled, lots = random.permutation(len(rows)), random.random(entities.max() + 1)[entities]
    is_first = np.isin(rows, shuffled[np.unique(entities[shuffled], return_index=True)[1]])

    def sample(repeated: int, single: int) -> np.ndarray:
        """Keeps whole entities, of about so many records."""
        return lots < np.where(is_repeated, repeated / is_repeated.sum(), single / max((~is_repeated).sum(), 1))

    yield task.where("few matches", is_first | (lots < 0.12))
    yield task.where("no matches", is_first)
    yield task.where("short", sample(80, 50))
    yield task.where("very short", sample(16, 12))
    yield look_alikes(task, random)
    yield typed_again(task.only("typed again", rows[is_first & (rows >= first)][:1000]), random)
    later = shuffled[~is_first[shuffled]]
    if first:
        yield task.only("as one list", np.flatnonzero(sample(MOST_ROWS // 2, MOST_ROWS // 2)))
        yield task.only("no duplicates", first + np.unique(entities[first:], return_index=True)[1])
        yield task.only("no duplicates in the other", np.unique(entities[:first], return_index=True)[1][:MOST_ROWS])
    else:
        yield task.only("many to many", *np.array_split(shuffled, 2))
        seconds, moves = later[np.unique(entities[later], return_index=True)[1]], ~is_repeated & (lots < 0.4)
        yield task.only("one to one", np.append(seconds, rows[moves]), rows[is_first & ~moves])
    if fields == 1:
        return
    yield task.with_fields(
        "fewer fields", sorted(random.choice(fields, (fields + 1) // 2 + 1, replace=False))[: fields - 1]
    )
    yield task.in_one_field("in one field")
    if Kind.DATE in task.lists.kinds:
        yield task.with_fields("names and a date", [0, 1, task.lists.kinds.index(Kind.DATE)])
    naming = [0, 1] if task.lists.kinds[0] == Kind.PERSON else [0]
    names = task.with_fields("", naming).in_one_field("names alone")
    yield names
    yield typed_again(names.only("names typed again", rows[is_first & (rows >= first)][:1000]), random)
    if first:
        yield names.where("names to look up", (rows < first) | (is_repeated & (lots < 0.4)))
    else:
        yield names.only("names to look up", later[::4], rows[is_first])
