import pytest

from nearkin import NearkinError, neighbors
from tests.surface.tools import error_from, rows_from

OURS = "sku,name,description,shop\ns1,Tin kettle,Whistles when it boils,north\n"
THEIRS = "code,title,description\nc1,Pine stool,Whistles when it boils\nc2,Tin kettle,Whistles when it boils\n"


@pytest.fixture
def against(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ours.csv").write_text(OURS)

    def run(theirs=THEIRS, **parameters):
        (tmp_path / "theirs.csv").write_text(theirs)
        job = neighbors("ours.csv", against="theirs.csv", k=1, **parameters)
        return job.to_list()[0]["neighbors"][0]["id"], job.params["against_text_fields"]

    return run


def test_the_command_says_how_to_name_the_other_files_columns(against):
    assert against() == (1, ["title", "description"])
    words = [
        "neighbors",
        "ours.csv",
        "--against",
        "theirs.csv",
        "--text-fields",
        "name,description",
        "--id-field",
        "sku",
    ]
    error = error_from(*words)
    assert all(part in error for part in ("theirs.csv", "'name'", "--against-text-fields title,description"))
    (row,) = rows_from(*words, "--against-text-fields", "title,description", "--against-id-field", "code")
    assert (row["id"], row["neighbors"][0]) == ("s1", {"id": "c2", "score": 1})


@pytest.mark.parametrize(
    ("parameters", "mentions"),
    [
        ({"id_field": "sku"}, ["'sku'", "`against_id_field=code`"]),
        ({"against_id_field": "cod"}, ["`against_id_field`", "Did you mean 'code'?"]),
        ({"against_id_field": "description"}, ["both have the id", "`against_id_field`"]),
        ({"text_fields": "description,shop"}, ["'shop'", "`against_text_fields"]),
        ({"text_fields": "name"}, ["'name'", "`against_text_fields=title`"]),
        ({"within": "shop"}, ["`within`", "'shop'"]),
    ],
)
def test_a_column_that_the_other_file_lacks(against, parameters, mentions):
    with pytest.raises(NearkinError) as raised:
        against(**parameters)
    for mention in ["'theirs.csv'", *mentions]:
        assert mention in raised.value.detail


def test_a_file_that_leaves_no_doubt_needs_no_names(against):
    ours = {"id_field": "sku", "text_fields": "name"}
    assert against("id,text\nt1,Pine stool\nt2,Tin kettle\n", **ours) == ("t2", ["text"])
    assert against("title\nPine stool\nTin kettle\n", **ours) == (1, ["title"])
    assert against("name,price\nPine stool,3.50\nTin kettle,9.90\n", **ours) == (1, ["name"])
    assert against(text_fields="*") == (1, ["title", "description"])
