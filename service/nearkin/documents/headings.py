"""What a column's heading says about it. Values decide where they can, but a few rows say little."""

from enum import Enum

import regex

_WORD = regex.compile(r"\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})|\p{L}+")


class Role(Enum):
    """Each has the words that a heading of its kind ends with."""

    KEY = "id uuid guid key sku code ref isbn issn doi ean upc asin slug hash url uri link permalink email"
    CATEGORY = (
        "category categories type kind class label tag status state stage priority severity team group department "
        "section topic genre language lang country region currency unit color colour size gender sentiment channel "
        "source license licence"
    )
    PERSON = "author user username customer client owner sender recipient reporter assignee agent reviewer by from to"
    TITLE = "name title subject headline heading product item question"
    BODY = "text body description desc content detail summary abstract message comment review note answer"


_ROLES = {word + ending: role for role in Role for word in role.value.split() for ending in ("", "s")}


def words_of(heading: str) -> list[str]:
    """Finds the words in first_name and in FirstName alike."""
    words: list[str] = _WORD.findall(heading)
    return words


def role_of(heading: str) -> Role | None:
    """The last word decides, but a "category name" is a category, and a "customer name" a person."""
    roles = [_ROLES.get(word.lower()) for word in words_of(heading)]
    if roles[-2:] in ([Role.CATEGORY, Role.TITLE], [Role.PERSON, Role.TITLE]) and heading.lower().endswith("name"):
        return roles[-2]
    return roles[-1] if roles else None
