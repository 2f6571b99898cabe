import pytest

from nearkin.schema.errors import Problem
from tests.local_jobs import run

DOCUMENTS = [
    {"year": 2020, "tags": ["a", "b"], "day": "2024-05-31T18:00:00", "code": "007", "by": {"team": "x"}},
    {"year": "2020", "tags": "b", "day": "2024-06-01", "code": 7, "open": True, "version": "1.10"},
    {"year": 2021.5, "tags": [], "day": "2024-06-01T01:00:00+02:00", "open": "TRUE", "version": "1.1"},
    {"year": [1, 3000], "day": "soon", "open": 1, "code": 10**20 + 1, "tags": None},
    {"Year": "n/a", "code": str(10**20)},
]


@pytest.mark.parametrize(
    ("filter", "passing"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"year": 2020}, [0, 1]),
        ({"year": "2020"}, [0, 1]),
        ({"year": 2020.0}, [0, 1]),
        ({"year": "n/a"}, [4]),
        ({"year": {"gte": 2020, "lt": "2021.5"}}, [0, 1]),
        ({"year": {"gt": 2020}}, [2, 3]),
        ({"tags": "b", "year": {"in": [2020, "x"]}}, [0, 1]),
        ({"tags": None}, [3]),
        ({"not": {"tags": "b"}}, [2, 3, 4]),
        ({"any": [{"tags": "a"}, {"not": {"year": {"gte": 0}}}]}, [0, 4]),
        ({"day": {"lte": "2024-05-31"}}, [0, 2]),
        ({"day": {"gt": "2024-05-31"}}, [1]),
        ({"day": {"lt": "2024-05-31T20:00:00Z"}}, [0]),
        ({"code": "007"}, [0]),
        ({"code": 7}, [1]),
        ({"code": 10**20}, [4]),
        ({"code": {"gt": 10**20}}, [3]),
        ({"code": {"gt": 7, "lte": str(10**20)}}, [4]),
        ({"version": "1.1"}, [2]),
        ({"open": True}, [1, 2]),
        ({"by.team": "x"}, [0]),
    ],
)
def test_which_documents_pass(filter, passing):
    rows = run("vectorize", [document | {"text": "a"} for document in DOCUMENTS], filter=filter).rows
    assert [row["id"] for row in rows] == passing


@pytest.mark.parametrize(
    ("filter", "mention"),
    [
        ({"year": {"gte": "recent"}}, "filter.year.gte"),
        ({"year": {"gte": True}}, "filter.year.gte"),
        ({"year": {"gte": 1, "lt": "2024-01-01"}}, "filter.year"),
        ({"year": {}}, "filter.year"),
        ({"tag": ["a"]}, '"in"'),
        ({"tag": {"in": "a"}}, "filter.tag.in"),
        ({"any": [{}]}, "filter.any[0]"),
        ({"not": [1]}, "filter.not"),
        ({"any": {"a": 1}}, "filter.any"),
        ({"any": [{"a": 1}] * 600}, "1000"),
        ({"nothing": 1}, "No document has 'nothing'"),
        ({"text": "b"}, "No document passes"),
    ],
)
def test_a_bad_filter_is_pointed_at(filter, mention):
    with pytest.raises(Problem) as raised:
        run("vectorize", [{"text": "a"}], filter=filter)
    assert mention in raised.value.detail
