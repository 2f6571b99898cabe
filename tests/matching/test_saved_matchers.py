"""A match job saves its matcher, and a later job or a collection's `check` decides with it."""

import random
import uuid

import pytest

import nearkin
from nearkin.library.model_files import read_model, save_model
from tests.matching.records import OURS
from tests.service import ok, refused

OTHER_HEADINGS = {"name": "customer", "street": "address", "email": "contact"}


def people(count, seed, prefix="p"):
    """Invented people, no two of whom are alike."""
    chance = random.Random(seed)

    def word():
        return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(4))

    return [
        {
            "id": f"{prefix}{number}",
            "name": f"{word()} {word()}".title(),
            "street": f"{chance.randrange(1, 300)} {word()} road",
            "email": f"{word()}@mail.example",
            "phone": str(chance.randrange(2 * 10**9, 10**10)),
        }
        for number in range(count)
    ]


def mistyped(person, id, place=2):
    name = person["name"]
    return person | {"id": id, "name": name[:place] + "x" + name[place + 1 :]}


def renamed(person):
    return {OTHER_HEADINGS.get(key, key): value for key, value in person.items()}


KNOWN, STRANGERS = people(150, 1), people(40, 2, "s")
AGAIN = [mistyped(person, f"again{number}") for number, person in enumerate(KNOWN[:60])]
PAIRING = [*(f"{own}={other}" for own, other in OTHER_HEADINGS.items()), "phone"]


@pytest.fixture(scope="module")
def matcher(api):
    name = f"m{uuid.uuid4().hex}"
    api.run("match", KNOWN + AGAIN, model=name)
    return name


@pytest.fixture(scope="module")
def linker(api):
    """Was fitted on two lists with different headings."""
    name = f"m{uuid.uuid4().hex}"
    api.write(name, list(map(renamed, KNOWN)))
    api.run("match", AGAIN + STRANGERS, against=name, compare=PAIRING, model=name)
    return name


def asked(api, name, documents, **options):
    return api.post(f"/v1/collections/{name}/check", json={"documents": documents, **options})


def check(api, name, documents, **options):
    return [row["duplicate_of"] for row in ok(asked(api, name, documents, **options))["rows"]]


def test_a_matcher_is_shown_like_any_model_and_predicts_nothing(api, matcher, name):
    shown = ok(api.get(f"/v1/models/{matcher}"))
    assert (shown["kind"], shown["compare"]) == ("matcher", ["name", "street", "email", "phone"])
    assert shown in ok(api.get("/v1/models"))["models"]
    assert matcher in api.get("/console/models").text
    assert "name, street, email, phone" in api.get(f"/console/models/{matcher}").text
    for documents in (["a text"], []):
        predicted = api.post(f"/v1/models/{matcher}/predict", json={"documents": documents})
        refused(predicted, 422, "invalid_parameter", "is a matcher")
    refused(api.post("/v1/jobs", json={"type": "match", "documents": KNOWN, "model": matcher}), 409, "conflict")

    api.run("cluster", ["red fox", "red hen", "blue sea", "blue sky"], k=2, model=name)
    api.write(name, KNOWN)
    refused(asked(api, name, KNOWN, matcher=name), 422, "invalid_parameter", "for `predict`")
    submitted = api.post("/v1/jobs", json={"type": "match", "documents": KNOWN, "matcher": name})
    refused(submitted, 422, "invalid_parameter", "for `predict`")
    refused(asked(api, name, KNOWN, matcher="unknown"), 404, "not_found")


def test_check_reads_every_compared_field_whatever_the_collection_reads(api, matcher, name):
    api.write(name, [person | {"note": "the same for all"} for person in KNOWN], text_fields="note")
    assert check(api, name, AGAIN + STRANGERS, matcher=matcher) == [each["id"] for each in KNOWN[:60]] + [None] * 40

    match, stranger = ok(asked(api, name, [AGAIN[7], STRANGERS[0]], matcher=matcher, k=12))["rows"]
    assert match["probability"] >= 0.5
    assert list(match["evidence"]) == ["name", "street", "email", "phone"]
    assert match["evidence"]["email"] > 0
    assert match["similar"][0] == {"id": "p7", **{key: match[key] for key in ("score", "probability", "evidence")}}
    assert len(stranger["similar"]) == 12
    assert stranger["probability"] is None
    assert stranger["similar"][0]["probability"] < 0.5
    assert check(api, name, [KNOWN[3]], matcher=matcher) == [None], "A record is no duplicate of itself."
    assert check(api, name, [], matcher=matcher) == []


def test_each_write_is_seen_by_the_next_check(api, matcher, name):
    api.write(name, KNOWN[:20])
    for person in STRANGERS[:3]:
        twin = [mistyped(person, "twin")]
        assert check(api, name, twin, matcher=matcher) == [None]
        api.write(name, [person])
        assert check(api, name, twin, matcher=matcher) == [person["id"]]
    api.delete(f"/v1/collections/{name}/documents/s2")
    assert check(api, name, twin, matcher=matcher) == [None]
    api.write(name, people(1500, 3, "many"))
    assert check(api, name, [mistyped(people(1500, 3)[-1], "twin")], matcher=matcher) == ["many1499"]


def test_an_empty_collection_is_filled_with_one_record_for_each_person(api, matcher, name):
    api.put(f"/v1/collections/{name}")
    crowd = [mistyped(STRANGERS[0], f"crowd{number}", 1 + number % 7) for number in range(120)]
    sent = KNOWN[:30] + crowd + AGAIN[:30]
    expected = [None] * 31 + ["crowd0"] * 119 + [each["id"] for each in KNOWN[:30]]
    for _ in range(2):
        assert check(api, name, sent, matcher=matcher, add=True) == expected
        assert api.export(name) == sent[:31]
    taken = [STRANGERS[1], STRANGERS[2] | {"id": "p0"}]
    refused(asked(api, name, taken, matcher=matcher, add=True), 409, "conflict", "'p0'")
    assert len(api.export(name)) == 31


def test_a_compared_field_may_be_an_object(api, name):
    def nested(person):
        return {"id": person["id"], "name": person["name"], "contact": {key: person[key] for key in ("email", "phone")}}

    api.run("match", list(map(nested, KNOWN + AGAIN)), compare=["name", "contact"], model=name)
    api.put(f"/v1/collections/{name}")
    assert check(api, name, list(map(nested, KNOWN[:3])), matcher=name, add=True) == [None] * 3
    assert check(api, name, [nested(AGAIN[1]), nested(STRANGERS[0])], matcher=name) == ["p1", None]


def test_a_bare_name_is_stored_under_the_heading_that_the_matcher_compares(api, name):
    api.run("match", KNOWN + AGAIN, compare=["name"], model=name)
    api.write(name, [person | {"note": "the same for all"} for person in KNOWN], text_fields="note")
    assert check(api, name, [STRANGERS[0]["name"]], matcher=name, add=True) == [None]
    assert check(api, name, [{"name": STRANGERS[0]["name"]}], matcher=name) == [api.export(name)[-1]["id"]]


def test_within_keeps_groups_apart(api, matcher, name):
    api.write(name, [KNOWN[0] | {"id": shop, "shop": shop} for shop in range(30)])
    sent = [AGAIN[0] | {"id": f"new{place}", "shop": shop} for place, shop in enumerate(["27", 99, None, 99, None, 3])]
    assert check(api, name, sent, matcher=matcher, within=["shop"]) == [27, None, None, "new1", None, 3]


def test_records_may_have_the_headings_of_either_list(api, linker, name):
    api.write(name, list(map(renamed, KNOWN)))
    assert check(api, name, [AGAIN[5], STRANGERS[0]], matcher=linker, add=True) == ["p5", None]
    sent = [renamed(mistyped(STRANGERS[0], "twin")), renamed(mistyped(KNOWN[6], "p6"))]
    assert check(api, name, sent, matcher=linker) == ["s0", "p6"], "Two lists may use the same ids."
    assert api.export(name)[-1] == STRANGERS[0]
    assert check(api, name, [*STRANGERS[1:3], STRANGERS[1] | {"id": "copy"}], matcher=linker) == [None, None, "s1"]

    api.write(name, KNOWN, replace_all=True, text_fields="name")
    job = api.run("match", list(map(renamed, AGAIN[:5])), against=name, matcher=linker)
    assert [row["match"] for row in api.rows(job)] == ["p0", "p1", "p2", "p3", "p4"]
    assert [job["summary"]["fields"][0][side] for side in ("own", "other")] == [["customer"], ["name"]]


def test_check_refuses_what_a_matcher_would_ignore(api, matcher, name):
    api.write(name, ["a text, and no record"])
    refused(asked(api, name, AGAIN, matcher=matcher), 422, "invalid_parameter", "In the collection", "'name'")
    api.write(name, KNOWN, replace_all=True, text_fields="name")
    for option, value in {"threshold": 0.8, "verify": False, "text_fields": ["name"]}.items():
        refused(asked(api, name, AGAIN, matcher=matcher, **{option: value}), 422, "invalid_parameter", option)
    refused(asked(api, name, AGAIN, min_probability=0.9), 422, "invalid_parameter", "needs a `matcher`")

    no_phone = {key: value for key, value in KNOWN[0].items() if key not in ("id", "phone")}
    assert check(api, name, [no_phone], matcher=matcher) == ["p0"]
    refused(asked(api, name, [no_phone | {"phones": "1"}], matcher=matcher), 422, "invalid_parameter", "'phones'")
    table = {"content": "name,street,email\nAb Cd,1 road,a@mail.example\n", "headers": {"Content-Type": "text/csv"}}
    refused(api.post(f"/v1/collections/{name}/check?matcher={matcher}", **table), 422, "invalid_parameter", "'phone'")


def test_a_matcher_in_a_file_decides_in_a_later_job(tmp_path):
    path = str(tmp_path / "people.nearkin")
    nearkin.match(KNOWN + AGAIN, model=path)
    later = [*STRANGERS[:3], mistyped(STRANGERS[0], "a"), mistyped(STRANGERS[1], "b")]
    assert [row["entity"] for row in nearkin.match(later, matcher=path)] == ["s0", "s1", "s2", "s0", "s1"]
    answered = nearkin.match(later, matcher=path, answers=[{"a": "s1", "b": "b", "match": False}])
    assert [row["entity"] for row in answered] == ["s0", "s1", "s2", "s0", "b"]

    with pytest.raises(nearkin.NearkinError, match="brings its own fields"):
        nearkin.match(later, matcher=path, compare=["name"])
    with pytest.raises(nearkin.NearkinError, match="'street', which the records lack"):
        nearkin.match([{"name": each["name"]} for each in later], matcher=path)
    about, content = read_model(path)
    save_model(path, about | {"format": about["format"] + 1}, content)
    with pytest.raises(nearkin.NearkinError, match="Run its match job again"):
        nearkin.match(later, matcher=path)


def test_the_sides_may_change_places_where_one_has_only_some_of_the_others_headings(tmp_path):
    full, bare = OURS, [{"name": f"{firm['name']} {firm['street']}"} for firm in OURS[:5]]
    nearkin.match(full, against=bare, compare=["name", "street=name"], model=tmp_path / "firms.nearkin")
    swapped = nearkin.match(bare, against=full, matcher=tmp_path / "firms.nearkin")
    assert [row["match"] for row in swapped] == ["a0", "a1", "a2", "a3", "a4"]
