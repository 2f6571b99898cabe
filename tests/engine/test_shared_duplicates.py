"""A `duplicates` job that is cut small and shared among workers, against brute force and against one task."""

from contextlib import contextmanager

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearkin.analyses.base import Inputs
from nearkin.analyses.duplicates import tables
from nearkin.analyses.run import analyse
from nearkin.documents.intake import take_in
from nearkin.documents.partitions import in_partitions
from nearkin.engine.duplicates import pairing, search
from nearkin.engine.duplicates.components import Forest, deal_components
from nearkin.engine.duplicates.pairs import Shortlist, pairs_of
from nearkin.engine.stages import Scheduler, Stages
from nearkin.formats.json_text import json_column
from nearkin.formats.records import Records
from nearkin.schema.documents import FieldChoice
from nearkin.schema.job_types import parse_job
from tests import oracle
from tests.local_jobs import _rows, run, with_whole_tables
from tests.stages import among_workers, partitions_of


@contextmanager
def cut_small():
    with pytest.MonkeyPatch.context() as patch, partitions_of(8000):
        patch.setattr(pairing, "FEWEST_QUERIES", 60)
        patch.setattr(pairing, "FEWEST_DENSE_QUERIES", 60)
        patch.setattr(search, "FEWEST_ENTRIES", 900)
        patch.setattr(tables, "PARTITION_ROWS", 70)
        patch.setattr("nearkin.documents.partitions.PARTITION_ROWS", 70)
        yield


class Repeating(Scheduler):
    """Runs each partition twice, as a worker does that has lost a lease and taken it again."""

    def run(self, task, partitions, team):
        return super().run(task, [each for each in partitions for _ in range(2)], team)[1::2]


def mixed_documents():
    """Has small groups, versions of articles, two forms with the same names, and copies that a field sets apart."""
    random, texts = np.random.default_rng(0), oracle.zipf_texts(450, 14)
    for article in range(6):
        body = " ".join(f"a{article}{chr(97 + word % 26)}{chr(97 + word // 26)}"[::-1] for word in range(170))
        texts += [
            f"{body} and {size} people came to see it at the end of that week" for size in range(11, 13 + article % 3)
        ]
    for form in (
        "Please send the oak desk with two drawers to {} in {}",
        "Our red boiler leaks again so call {} at {} today",
    ):
        texts += [form.format(f"name{random.integers(9)}", f"town{random.integers(9)}") for _ in range(60)]
    documents = [{"text": text, "city": "Oslo", "shop": row % 2} for row, text in enumerate(texts)]
    documents += [{"text": "", "city": "Bergen", "shop": row % 3} for row in range(9)]
    return [documents[row] for row in random.permutation(len(documents))]


@pytest.mark.parametrize(
    ("threshold", "max_pairs", "is_overrun"),
    [(0.8, 10**6, False), (0.6, 40, False), (0.05, 300, True), (0.05, 0, True)],
)
@pytest.mark.parametrize("is_repeated", [False, True])
def test_equals_brute_force(threshold, max_pairs, is_overrun, is_repeated):
    texts, stages = oracle.zipf_texts(400, 8, seed=3), Stages(scheduler=Repeating()) if is_repeated else among_workers()
    with cut_small():
        result = run(
            "duplicates", texts, stages=stages, threshold=threshold, max_pairs=max_pairs, vectorizer=oracle.SKLEARN
        )
    scores = oracle.cosines(texts)
    pairs = oracle.pairs_of(texts, scores, threshold)
    assert [row["duplicate_of"] for row in result.rows] == oracle.duplicates_of(scores, threshold)
    assert [(pair["a"], pair["b"]) for pair in result.pairs] == pairs[:max_pairs]
    assert result.summary["pairs_truncated"] == (len(pairs) > max_pairs)
    if is_overrun and not is_repeated:
        assert ("decide_components", 1) in stages.scheduler.names


@pytest.mark.parametrize(
    "parameters",
    [
        {"threshold": 0.6, "text_fields": ["text", "city"]},
        {"threshold": 0.6, "text_fields": ["text"], "max_pairs": 50},
        {"threshold": 0.7, "text_fields": ["text"], "within": ["shop"]},
        {"threshold": 0.98, "text_fields": ["text"], "vectorizer": {"lsa": 30}},
    ],
)
def test_deciding_by_component_gives_what_deciding_on_all_rows_gives(parameters, monkeypatch):
    documents, stages = mixed_documents(), among_workers()
    with cut_small():
        shared = run("duplicates", documents, stages=stages, **parameters)
    assert dict(stages.scheduler.names)["decide_components"] > 1
    assert min(shared.summary[name] for name in ("groups", "conflicts")) > 10

    partitions = search._partitions
    monkeypatch.setattr(
        search, "_partitions", lambda join, found, *rest: partitions(join, found._replace(links=None), *rest)
    )
    assert shared == run("duplicates", documents, **parameters)


@pytest.mark.parametrize("vectorizer", [{}, {"lsa": 30}])
def test_workers_match_against_another_side_as_one_task_does(vectorizer):
    rows = [row.encode() for row in json_column(mixed_documents()).storage.to_pylist()]
    sides = [take_in(Records.of_json(own, str), FieldChoice()).documents for own in (rows[200:], rows[:250])]
    job = parse_job({"type": "duplicates", "threshold": 0.9, "text_fields": ["text"], "vectorizer": vectorizer})

    def results(stages):
        finished = with_whole_tables(analyse(Inputs(*map(in_partitions, sides), ["text"]), job, stages))
        return {name: _rows(table) for name, table in finished.tables.items()}, finished.summary

    with cut_small():
        shared = results(among_workers())
    assert shared == results(Stages())
    assert sum(row["identical"] or False for row in shared[0]["rows"]) >= 45


def test_the_pairs_that_a_huge_group_yields_grow_no_faster_than_it(monkeypatch):
    offer, offered = Shortlist.offer, []
    monkeypatch.setattr(Shortlist, "contenders", lambda self, pairs: pairs)
    monkeypatch.setattr(Shortlist, "offer", lambda self, pairs: (offered.append(len(pairs)), offer(self, pairs)))
    texts = [f"one two three four five six seven n{number}" for number in range(8000)]
    result = run("duplicates", texts, stages=among_workers(), threshold=0.05, max_pairs=3, verify=False)
    assert [(pair["a"], pair["b"]) for pair in result.pairs] == [(0, 1), (0, 2), (1, 2)]
    assert result.summary["kept"] == 1
    assert sum(offered) < 30 * len(texts)


def test_the_links_of_each_partition_give_the_components_of_all_pairs():
    ends, rows = np.random.default_rng(1).integers(900, size=(2, 600)), np.arange(900)
    forest = Forest(len(rows))
    for own in np.array_split(pairs_of(*ends, 1), 4):
        forest.link(Forest(len(rows)).link(own))
    labels = connected_components(coo_array((np.ones(600), ends), (900, 900)), directed=False)[1]
    assert np.array_equal(forest.roots(rows), np.unique(labels, return_index=True)[1][labels])


@pytest.mark.parametrize(("is_verified", "expected"), [(True, [0, 1, 0, 1, 2]), (False, [0, 1, 2, 3, 4])])
def test_components_that_may_have_variants_stay_together(is_verified, expected):
    sizes = [16, 10, 30, 15, 12]
    dealt = deal_components(np.repeat([0, 20, 40, 80, 100], sizes), 11, is_verified)
    assert dealt.tolist() == np.repeat(expected, sizes).tolist()
