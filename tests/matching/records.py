"""Invented sample records, whose matches any good matcher finds."""

import random

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def firms(count, seed=0):
    """No two have anything in common."""
    chance = random.Random(seed)

    def word():
        return "".join(chance.choices(_SYLLABLES, k=4)).title()

    return [
        {
            "name": f"{word()} {word()}",
            "street": f"{word()} {word()} {chance.randrange(1, 999)}",
            "phone": str(chance.randrange(10**9, 10**10)),
        }
        for _ in range(count)
    ]


def with_ids(records, prefix):
    return [{"id": f"{prefix}{row}", **record} for row, record in enumerate(records)]


FIRMS = firms(60)
ONE_LIST = with_ids([*FIRMS[:40], *FIRMS[:10], FIRMS[0]], "r")
"""r40 to r49 repeat r0 to r9, and r50 repeats r0 again."""
OURS = with_ids(FIRMS[:40], "a")
THEIRS = [
    {"ref": f"b{row}", "Company": firm["name"].upper(), "Address": firm["street"], "Tel": firm["phone"]}
    for row, firm in enumerate(FIRMS[20:])
]
"""b0 to b19 are a20 to a39."""
AGAINST = {"against": THEIRS, "against_id_field": "ref", "compare": ["name=Company", "street=Address", "phone=Tel"]}
