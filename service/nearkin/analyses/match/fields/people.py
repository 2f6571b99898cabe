"""Tells a column of given names or full names from other names, such as those of towns, firms and families."""

import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.topics import Topic
from nearkin.analyses.match.values.texts import NO_WORD, has_pattern, share
from nearkin.formats.json_text import TEXT

# Those that are often surnames or places too, such as Thomas and Victoria, are left out.
_COMMON = """
    aaron abdul abigail adam ahmed aisha alan albert alberto alejandro alessandro alex alexander alexandra ali alice
    amanda amelia amit amy ana andrea andreas andrew angela ann anna anne anthony antonio ashley barbara ben benjamin
    betty bill bob brandon brian bruno carlos carmen carol caroline catherine charles charlotte chloe chris christian
    christina christine christopher claire claudia cynthia dan daniel david deborah dennis diana diego dmitry donald
    donna dorothy edward elena elizabeth ella emily emma eric erik ethan eva fatima fernando francesca francesco
    francisco françois frank gabriel gary george giovanni giulia giuseppe grace hannah hans harry hassan heather helen
    hiroshi ibrahim isabel isabella ivan jack jacob jacques james jan jane jason javier jean jeffrey jennifer jessica
    jim joe john jonathan jorge jose josé joseph joshua joão juan julia julie justin jürgen karen karin karl kate
    katarzyna katherine kenneth kevin kimberly klaus larry lars laura lauren liam linda lisa luca lucas lucy luis lukas
    luke manuel marco margaret maria marie mario mark marta mary maría matthew megan mehmet melissa mia michael michel
    michelle miguel mike mohamed mohammed monika muhammad nancy natalia nathan nicholas nicolas nicole noah olga oliver
    olivia omar pablo patricia patrick paul paula pedro peter petra philippe pierre piotr priya rachel rahul raj
    rebecca richard robert roberto ronald rosa ruth sabine sam samantha samuel sandra sara sarah sean sergey sharon
    simon sofia sophie stefan stephanie stephen steve steven susan susanne tim timothy tom ursula william wolfgang yuki
"""
_GIVEN_NAMES = pa.array(_COMMON.split(), TEXT)
_BEFORE_GIVEN_NAME = r"^(?:[^,]+, *|(?:mr|mrs|ms|miss|dr|prof|herr|frau)\.? +)"
_NO_PERSON = r"(?i)\d|[&;]|,.*,|(?:\S+\s+){5}|\b(?:and|of|the|inc|ltd|llc|corp|co|company|gmbh|ag|plc|group)\b"


def is_person(values: pa.Array, topic: Topic | None) -> bool:
    """A heading such as "first name" is enough. One such as "name" needs some common given names below it."""
    if topic not in (None, Topic.NAME, Topic.PERSON, Topic.GIVEN_NAME) or share(has_pattern(values, _NO_PERSON)) > 0.2:
        return False
    has_words = share(has_pattern(values, r"\S[ ,]+\S")) > 0.5
    if topic is Topic.GIVEN_NAME or (topic is Topic.PERSON and has_words):
        return True
    # A few full names over and over are the staff who looked after the records.
    if has_words and len(values.unique()) < 0.05 * len(values):
        return False
    names = pc.replace_substring_regex(pc.utf8_lower(values), _BEFORE_GIVEN_NAME, "")
    known = pc.is_in(pc.replace_substring_regex(names, f"{NO_WORD}.*", ""), _GIVEN_NAMES).true_count
    return bool(known >= max(2, 0.15 * len(values)))
