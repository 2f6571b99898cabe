"""Which columns a match compares, what it takes them to hold, and how it spells their values."""

import datetime
import json
import random
import uuid
from decimal import Decimal

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from nearkin.analyses.base import Context
from nearkin.analyses.match.fields import ComparedField, canonical_columns, choose_fields, compare_spellings, read_lists
from nearkin.analyses.sides import Side
from nearkin.documents.partitions import DocumentPartition
from nearkin.documents.table import Documents
from nearkin.engine.stages import Deferred, Stages
from nearkin.formats.records import Records
from nearkin.schema.errors import Problem
from nearkin.schema.job_types import parse_job
from nearkin.store.packing import Packer

GIVEN = ["Anna", "Peter", "Maria", "John", "Olga", "Luis", "Emma", "Zork", "Yuki", "Omar", "Quill", "Nancy"]


def documents_of(records):
    """A dict of columns is a table, and a list is JSON."""
    if isinstance(records, dict):
        return Documents.numbered(Records.of_table(pa.table(records), str))
    return Documents.numbered(Records.of_json([json.dumps(record).encode() for record in records], str))


class Chosen:
    def __init__(self, own, other=None, partitions=1, **parameters):
        def side(records):
            table = documents_of(records).table
            size = -(-len(table) // partitions)
            slices = [table[start : start + size] for start in range(0, len(table), size)]
            return Side([DocumentPartition(Deferred(Documents(each)), len(each)) for each in slices], [], Stages())

        self.context = Context(side(own), other and side(other), None, Stages(), [])
        self.fields = choose_fields(self.context, parse_job({"type": "match", **parameters}))
        self.compare, self.warnings = compare_spellings(self.fields), " ".join(self.context.warnings)
        self.kinds = {field.name: field.kind for field in self.fields}

    def values(self, place=0):
        return read_lists(self.context, self.fields)[place].to_pylist()


def people(count, seed):
    """Invented people. Any two seeds draw on the same towns and surnames."""
    chance = random.Random(0)

    def words(count, letters, endings):
        return [("".join(chance.choices(letters, k=4)) + chance.choice(endings)).title() for _ in range(count)]

    surnames, towns = words(60, "aeiklmn", ["son", "ski"]), words(15, "oubrdg", ["ton", "ville"])
    streets = words(30, "aypwth", [" Road", " Street"])
    chance.seed(seed)
    makers = {
        "first": lambda: chance.choice(GIVEN),
        "last": lambda: chance.choice(surnames),
        "street": lambda: f"{chance.randrange(1, 99)} {chance.choice(streets)}",
        "city": lambda: chance.choice(towns),
        "zip": lambda: str(chance.randrange(10000, 10040)),
        "born": lambda: str(datetime.date(1950, 1, 1) + datetime.timedelta(chance.randrange(18000))),
        "email": lambda: f"{chance.choice(surnames)}{chance.randrange(999)}@mail.example",
        "phone": lambda: f"({chance.randrange(200, 999)}) 555-{chance.randrange(10000):04}",
    }
    return {name: [make() for _ in range(count)] for name, make in makers.items()}


def only(columns, *names):
    return {name: columns[name] for name in names}


def joined(columns, pattern):
    return [pattern.format(**row) for row in pa.table(columns).to_pylist()]


OURS, THEIRS = people(120, 1), people(150, 2)
NAMES = only(OURS, "last")


def test_kinds_are_told_by_content_under_headings_that_say_nothing():
    columns = [
        ("name", ["12 Main St", "7 Elm Road", "Flat 2, 9 Hill Lane"]),
        ("name", ["Acme Inc", "Peter Pan Ltd", "John Brown & Co"]),
        ("name", ["北京市朝阳区建国路88号", "上海市南京路12号", "广州市天河路3号"]),
        ("name", ["anna a , peter b , john c", "maria d , olga e , luis f", "emma g"]),
        ("person", ["Anna Sample", "Peter Example", "Zork Quill"]),
        ("person", ["Sample, Anna", "Example, Peter", "Quill, Zork"]),
        ("text", ["many words " * 30, "other words " * 20, "few"]),
        ("code", [1995.0, 2001.0, None]),
        ("code", ["02134", "60629", "10001"]),
        ("code", ["SW1A 1AA", "M1 1AE", "B33 8TH"]),
        ("code", ["3R-12R", "341-350", "1995-2003"]),
        ("code", ["12", "7a", "130"]),
        ("code", ["123-45-6789", "987-65-4320", "078-05-1120"]),
        ("code", ["10.1000/182", "10.1000/xyz123", "10.5555/1.2"]),
        ("code", ["43224200", "26550817", "89412799"]),
        ("number", ["$1,299.00", "$5", "call us"]),
        ("number", [87.84, 637.0, 9.5]),
        ("number", ["2 kg", "15 kg", "3 kg"]),
        ("date", [19100324, 19250817, 19281418]),
        ("date", ["4 March 1985", "12/31/99", "2020-02-01"]),
        ("email", ["a@b.example", "C@D.example", "none"]),
        ("phone", ["213/651 -2030 .", "+44 20 7946 0958", "(212) 555-0100"]),
    ]
    table = {f"c{place}": values for place, (_, values) in enumerate(columns)}
    assert list(Chosen(table, compare=list(table)).kinds.values()) == [kind for kind, _ in columns]


def test_a_heading_decides_what_bare_digits_and_rare_names_are():
    digits, words = ["7354542", "5353030"], ["Zork", "Quill"]
    table = {"Telefon": digits, "ssn": digits, "Price": digits, "firstName": words, "last name": words}
    assert list(Chosen(table).kinds.values()) == ["phone", "code", "number", "person", "name"]


@pytest.mark.parametrize(
    ("heading", "wanted", "spellings"),
    [
        ("phone", "2136512030", ["+1 (213) 651-2030", "213/651-2030", "1-213-651-2030 x12", "001 213 651 2030"]),
        ("phone", "2136512030", ["Tel: 213.651.2030", "2136512030.0", "213-651-2030; 213-555-0100"]),
        ("phone", "30123456", ["+49 (0)30 123456", "030 / 12 34 56", "0049 30 123456", "30123456"]),
        ("phone", "2079460958", ["+44 20 7946 0958", "020 7946 0958", "442079460958"]),
        ("email", "ann@b.example", [" Ann@B.example", "mailto:ann@b.example", "Ann Sample <ann@b.example>"]),
        ("price", "1299", ["$1,299.00", "1.299,00 €", "1299.0", "EUR 1 299", "CHF 1'299.-", "1.299e3", "US$1299"]),
        ("price", "-0.3", ["-0.30", "($0.30)", "-$.30", "−0,3", "-0.30000000000000004"]),
        ("price", "1234567.5", ["1,234,567.50", "1.234.567,5", "₹12,34,567.50"]),
        ("zip", "2134", ["02134", "2134", "2134.0", "\xa002134 "]),
        ("doi", "10.1000/182", ["https://doi.org/10.1000/182", "doi: 10.1000/182", "10.1000/182"]),
        ("name", "Fernández & Co", ["Fern&#225;ndez &amp; Co", "Fernández & Co"]),
        ("born", "19850324", ["1985-03-24T23:30:00+01:00", "24.3.1985", "3/24/85", "24/03/1985 0:00", "1985/3/24"]),
        ("born", "19850324", ["Sunday, March 24th, 1985", "24-Mar-85", "24MAR1985", "24. März 1985", "1985 Mar 24"]),
        ("born", "19850324", ["24 de marzo de 1985", "1985年3月24日", "19850324", "3/24/1985 1:05 PM"]),
        ("born", "19850300", ["March 1985", "1985-03", "3/1985"]),
    ],
)
def test_spellings_of_one_value_meet(heading, wanted, spellings):
    assert Chosen({heading: spellings}).values() == [wanted] * len(spellings)


@pytest.mark.parametrize(
    ("heading", "usual", "blanks", "kept"),
    [
        ("born", "1985-03-24", ["0000-00-00", "9999-12-31", "1900-01-01", "NULL"], ["19851345", "Elm Road", "1985"]),
        ("price", "9.99", ["0", "$0.00", "#N/A", "-", "NaN"], ["on request", "2 for 5"]),
        ("phone", "213-651-2030", ["000-000-0000", "999-999-9999", "n/a", "2.13651E+11"], ["213-GET-FOOD"]),
        ("email", "a@b.example", ["none@none.example", "Unknown"], ["Elm Road"]),
        ("isbn", "9780306406157", ["9.78031E+12", "000-00-0000", " "], ["out of print"]),
        ("surname", "Sample", ["NULL", "null", "N/A", "?", "NA"], ["Null", "Na"]),
        ("country", "DE", ["N/A", "null"], ["NA"]),
        ("children", "2", ["NA"], ["0"]),
    ],
)
def test_placeholders_are_blank_and_other_misfits_stay(heading, usual, blanks, kept):
    assert Chosen({heading: [usual] * 30 + blanks + kept}).values()[30:] == [None] * len(blanks) + kept


def test_null_is_no_surname_where_it_is_frequent():
    assert Chosen({"surname": ["SAMPLE"] * 20 + ["NULL"] * 5}).values()[20:] == [None] * 5


def test_types_do_not_show():
    day, texts = datetime.date(1985, 3, 4), {"year": ["1995"], "price": ["19.90"], "born": ["1985-03-04"]}
    typed = [
        {"year": [1995.0], "price": pa.array([19.9], pa.float32()), "born": [day]},
        {"year": [1995], "price": [Decimal("19.900")], "born": [datetime.datetime(1985, 3, 4)]},
        {name: pa.array(values).dictionary_encode() for name, values in texts.items()},
        [{"Year": 1995.0, "price": 19.9, "born": 19850304}],
    ]
    fields = Chosen(texts).fields
    for records in [texts, *typed]:
        columns = canonical_columns(documents_of(records), fields, is_reference=False)
        assert [column.to_pylist() for column in columns] == [["1995"], ["19.9"], ["19850304"]]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y-%m-%d", "%d%m%Y", "%m%d%Y", "%b %d, %Y", ""])
def test_each_side_has_its_own_way_with_dates(form):
    chance = random.Random(form)
    days = [datetime.date(1925, 1, 1) + datetime.timedelta(chance.randrange(30000)) for _ in range(60)]
    ours = [day.strftime(form) if form else (day - datetime.date(1899, 12, 30)).days for day in days]
    days, ours = zip(*((day, text) for day, text in zip(days, ours, strict=True) if form or text >= 10000), strict=True)
    chosen = Chosen({"born": list(ours)}, {"born": [day.strftime("%d/%m/%Y") for day in days]})
    assert chosen.values() == [day.strftime("%Y%m%d") for day in days] * 2


def test_the_other_side_settles_an_open_order_and_a_year_meets_a_date():
    theirs = {"date": ["1985-04-03", "1990-02-01"]}
    assert Chosen({"date": ["03/04/1985", "01/02/1990"]}, theirs).values() == ["19850403", "19900201"] * 2
    assert Chosen({"date": ["04/03/1985", "02/01/1990"]}, theirs).values() == ["19850403", "19900201"] * 2
    assert Chosen({"year": [1985, 1990]}, theirs).values() == ["1985", "1990"] * 2


def test_one_new_record_is_read_as_its_list_was_after_the_fields_were_stored():
    ours = {"day": ["25/03/1985", "01/02/1990"], "price": ["1.299", "5,50"], "who": ["Sample", "Example"]}
    theirs = {"day": ["03/25/1985", "02/01/1990"], "price": ["1,299", "5.50"], "who": ["sample", "example"]}
    stored = msgspec.json.encode(Chosen(ours, theirs, compare=list(ours)).fields)
    fields = msgspec.json.decode(stored, type=list[ComparedField])
    record = documents_of([{"day": "03/04/2001", "price": "2.500", "who": "Null"}])
    read = [[each[0].as_py() for each in canonical_columns(record, fields, side)] for side in (False, True)]
    assert read == [["20010403", "2500", "Null"], ["20010304", "2.5", None]]


def test_fields_can_go_to_another_worker():
    fields, packer = Chosen(OURS).fields, Packer(read=None, find=None)
    unpacked = packer.unpack(packer.pack(fields, store=list))
    assert unpacked == fields
    assert all(ours.kind is theirs.kind for ours, theirs in zip(fields, unpacked, strict=True))


def test_nested_fields_lists_and_bare_strings():
    records = [
        {"home": {"city": "Oslo", "geo": {"zip": 150}}, "authors": ["A. One", None, 'B. "Two"']},
        {"home": None, "Authors": [{"given": "C.", "family": "Three"}]},
        {"authors": []},
    ]
    chosen = Chosen(records)
    assert chosen.compare == ["home.city", "home.geo.zip", "authors"]
    assert chosen.values(2) == ['A. One, B. "Two"', "C., Three", None]
    assert Chosen(records, compare=["HOME"]).values() == ["Oslo, 150", None, None]
    assert Chosen(records, compare=chosen.compare).fields == chosen.fields
    assert Chosen(["Acme", None], {"firm": ["Zenith"]}).values() == ["Zenith", "Acme", None]


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_columns_pair_by_content_with_no_record_in_common(seed):
    order = random.Random(seed).sample(list(THEIRS), len(THEIRS))
    chosen = Chosen(OURS, {f"列{place}": THEIRS[name] for place, name in enumerate(order)})
    assert chosen.compare == [f"{name}=列{order.index(name)}" for name in OURS]
    assert not chosen.warnings


def test_headings_pair_short_lists_and_leftovers_are_named():
    ours = {"First Name": ["Zork"], "Surname": ["Sample"], "Town": ["Oslo"], "Notes": ["pays late"]}
    theirs = {"Ort": ["Rome"], "Nachname": ["Muster"], " first_name": ["Quill"], "Kundenwert": [3.5]}
    chosen = Chosen(ours, theirs)
    assert chosen.compare == ["First Name= first_name", "Surname=Nachname", "Town=Ort"]
    assert "'Notes' in these records; 'Kundenwert' in `against`" in chosen.warnings


def test_a_date_in_three_columns_is_one_field():
    days = np.datetime64("1950-01-01") + np.random.default_rng(0).integers(20000, size=len(OURS["first"]))
    parts = {name: [str(getattr(day, name)) for day in days.tolist()] for name in ("day", "month", "year")}
    chosen = Chosen(only(OURS, "first") | parts)
    assert chosen.kinds == {"first": "person", "year+month+day": "date"}


def test_contents_overrule_a_heading():
    theirs = {"first": THEIRS["last"], "last": THEIRS["first"], "city": THEIRS["zip"]}
    assert Chosen(only(OURS, "first", "last", "city"), theirs).compare == ["first=last", "last=first"]


def test_split_columns_meet_a_joined_one_in_its_order():
    ours = only(OURS, "first", "last", "street", "city", "zip", "email")
    theirs = {
        "a": joined(THEIRS, "{last}, {first}"),
        "b": joined(THEIRS, "{street}, {zip} {city}"),
        "c": THEIRS["email"],
    }
    chosen = Chosen(ours, theirs)
    assert chosen.compare == ["first+last=a", "street+zip+city=b", "email=c"]
    assert list(chosen.kinds.values()) == ["person", "name", "email"]
    assert Chosen(ours, theirs, compare=chosen.compare).fields == chosen.fields
    assert Chosen(theirs, ours).compare == ["a=first+last", "b=street+zip+city", "c=email"]
    few = Chosen({"last": ["Sample", "Null", None], "first": ["Zork", "N/A", None]}, {"name": ["Quill Example"]})
    assert few.values() == ["Quill Example", "Zork Sample", "Null", None]


def test_a_column_of_one_side_meets_the_title_that_has_its_values():
    models = [f"X{row}Q" for row in range(100, 130)]
    titles = [f"{street} lamp with shade {model}" for street, model in zip(OURS["street"], models, strict=False)]
    ours = {"title": titles, "model": models, "shelf": OURS["city"][:30]}
    chosen = Chosen(ours, {"title": titles})
    assert (chosen.compare, "'shelf'" in chosen.warnings) == (["title", "model=title"], True)
    assert Chosen({"title": titles}, ours).compare == ["title", "title=model"]


def test_when_nothing_pairs_whole_records_are_one_field():
    chosen = Chosen(only(OURS, "city", "zip"), {"x": ["zz qq"] * 30, "y": ["ww kk jj"] * 30})
    assert chosen.compare == ["city+zip=x+y"]
    assert "compared as one field" in chosen.warnings
    theirs = {"zip": THEIRS["zip"], "x": ["zz qq", "qq"] * 75}
    assert Chosen(only(OURS, "city", "last", "zip"), theirs).compare == ["zip", "city+last=x"]


def test_a_range_of_pages_meets_its_two_ends():
    chosen = Chosen({"Page start": [12, 7], "Page end": [19, 9]}, {"pages": ["101-110", "12-19"]})
    assert chosen.values() == ["101-110", "12-19", "12 19", "7 9"]


def test_records_with_nothing_to_compare_are_refused():
    with pytest.raises(Problem, match="nothing to compare in these records"):
        Chosen({"id": ["a", "b"], "No.": [1, 2], "notes": ["", "n/a"]})


def bookkeeping(count, seed):
    chance = random.Random(seed)
    return {
        "No.": list(range(1, count + 1)),
        "Kunde": [f"K-{number:05}" for number in chance.sample(range(200), count)],
        "token": [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(count)],
        "sparse": chance.sample(range(10**6), count),
        "created": [f"2024-05-{chance.randrange(1, 4):02}" for _ in range(count)],
        "stamp": [f"2024-0{seed}-01 10:{row // 60:02}:{row % 60:02}" for row in range(count)],
        "source": ["shop"] * count,
        "unused": [""] * count,
        "ssn": chance.sample(range(10**8, 10**9), count),
    }


@pytest.mark.parametrize("theirs", [None, only(THEIRS, "last") | bookkeeping(150, 2)])
def test_keys_stamps_and_constants_are_left_out_unless_they_are_named(theirs):
    ours = {"ID": OURS["email"], "city": OURS["city"]} | NAMES | bookkeeping(120, 1)
    chosen = Chosen(ours, theirs, within=["City"])
    assert chosen.compare == ["last", "ssn"]
    assert "'No.', 'Kunde', 'token', 'sparse', 'created', 'stamp'" in chosen.warnings
    assert Chosen(ours, theirs, compare=["no.", "source"]).compare == ["No.", "source"]
    assert "of little use: 'unused'" in Chosen(ours, theirs, compare=["last", "unused"]).warnings


def test_rows_that_are_numbered_twice_and_dates_beside_a_birthday_are_left_out():
    table = only(OURS, "last", "born") | {"n": [*range(60), *range(60)], "visit": THEIRS["born"][:120]}
    assert Chosen(table).compare == ["last", "born"]


def test_a_customer_number_is_left_out_of_a_short_list_unless_records_share_one():
    names = ["Acme", "ACME", "Globex", "Initech"]
    assert Chosen({"Customer No": ["48213", "90417", None, "17755"], "name": names}).compare == ["name"]
    assert "Customer No" in Chosen({"Customer No": ["48213", "48213", None, "17755"], "name": names}).compare


def test_an_identifier_stays_if_records_share_it_though_the_samples_hardly_meet():
    chance = random.Random(1)
    codes = [f"{code:x}" for code in chance.sample(range(16**9), 39_970)]
    ours, theirs = (
        {"x": some, "city": chance.choices(OURS["city"], k=20_000)} for some in (codes[:20_000], codes[-20_000:])
    )
    chosen = Chosen(ours, theirs, partitions=3)
    assert chosen.compare == ["x", "city"]
    assert chosen.fields == Chosen(ours, theirs).fields


def test_of_too_many_fields_the_most_telling_stay():
    table = {"poor": ["a", "a", "b"]} | {f"c{place}": ["a", "b", "c"] for place in range(64)}
    chosen = Chosen(table)
    assert chosen.compare == list(table)[1:]
    assert "least telling: 'poor'" in chosen.warnings
    with pytest.raises(Problem, match="names 65 fields"):
        Chosen(table, compare=list(table))
    with pytest.raises(Problem, match="more than 300 fields"):
        Chosen({f"c{place}": ["a"] for place in range(301)})


def test_headings_with_signs_can_be_named():
    ours, theirs = {"a=b": ["x"], "C++": ["y"], " d ": ["z"]}, {"a=b": ["x"], "e+f": ["y z"], "g": ["w"]}
    chosen = Chosen(ours, theirs, compare=["A=B", "c++ + D = e+f", "a=b=g"])
    assert [field[:3] for field in chosen.fields] == [
        ("a=b", ("a=b",), ("a=b",)),
        ("C+++ d ", ("C++", " d "), ("e+f",)),
        ("a=b=g", ("a=b",), ("g",)),
    ]
    assert Chosen(ours, theirs, compare=chosen.compare).fields == chosen.fields


@pytest.mark.parametrize(
    ("compare", "has_other", "message"),
    [
        (["titel"], False, "No document has 'titel'. Did you mean 'title'?"),
        (["title+yaer=name"], True, "No document has 'yaer'. Did you mean 'year'?"),
        (["title"], True, "In `against`: No document has 'title'.*write 'title=NAME'"),
        (["title=nmae"], True, "In `against`: No document has 'nmae'. Did you mean 'name'?"),
        (["name=title"], True, "own column comes first. Write 'title=name'"),
        (["title=name"], False, "Give the other list as `against`"),
        (["title="], True, "A name is missing"),
        (["title", "Title"], False, "repeats a field"),
    ],
)
def test_a_wrong_name_is_refused_with_its_cure(compare, has_other, message):
    with pytest.raises(Problem, match=message):
        Chosen({"title": ["a"], "year": [1]}, {"name": ["a"]} if has_other else None, compare=compare)
