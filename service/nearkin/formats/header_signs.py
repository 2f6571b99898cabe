"""Tells a row of column names from a row of values, by how it differs from the rows below it."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median
from string import digits

Row = Sequence[str]

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_SHAPES = {
    "number": re.compile(r"[-+(]?[$€£¥]? ?\d[\d.,]* ?[%$€£¥)]?"),
    "time": re.compile(r"\d{1,4}[-/.:]\d\d?[\d\s/.:+TZ-]*(?:[AP]M)?.{0,7}"),
    "email": re.compile(r"\S+@\S+\.\S+"),
    "link": re.compile(r"\w+://\S+"),
    "truth": re.compile(r"true|false|yes|no", re.IGNORECASE),
    "code": re.compile(r"[\w#:/.-]*\d[\w:/.-]*", re.ASCII),
}
_LONGEST_QUESTION = 200
_NO_VALUE = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", "tbd"})
_SENTENCE_END = re.compile(r"(?:[?？]|です|ます|でした|ました|ません|니다|[어아해네]요)$")
"""Japanese and Korean show a sentence by its last verb, with or without a full stop."""
_ASKING = re.compile(r"(?:wh\w+|how|please|do|did|are|is|have|would|describe|tell)\b", re.IGNORECASE)
_FEWEST_PHRASE_WORDS = 6
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_HEADING_WORDS = """
    id key code sku no nr number name title text body subject description summary content message comment review note
    feedback question answer response product item category type kind label tag status date time timestamp address city
    country email phone company customer user author price amount total score rating value column field
    titel beschreibung bezeichnung kommentar frage antwort datum preis produkt nom titre texte commentaire produit prix
    nombre título texto descripción comentario producto fecha precio nome descrição produto titolo testo descrizione
    term reason query keyword search tweet post sms sentence phrase headline abstract details remark topic
    entity organization organisation vendor supplier brand model variety breed species location place job role
    sentiment class naam omschrijving название текст описание имя
"""
_HEADINGS = frozenset(word + ending for word in _HEADING_WORDS.split() for ending in ("", "s"))


def first_value(row: Row, below: Sequence[Row] = ()) -> str | None:
    """Finds a cell that shows the row to be a document, unless another shows it to be a header.

    A file is refused for it, so single words are never enough. A lone phrase such as "red fox" is, if nothing in it
    sounds like a heading: it may be one, but to take it for one could lose a document.
    """
    if _NUMBER.fullmatch(row[0].strip()):
        return row[0]
    columns = _columns(row, below)
    recurring = [cell for cell, values in columns if _recurs(cell, values)]
    shaped = [cell for cell, values in columns if _has_shape_of(cell, values)]
    if sum(_stands_out(cell, values) for cell, values in columns) >= max(len({*recurring, *shaped}), 1):
        return None
    if any(is_heading(cell) for cell, _ in columns if cell not in recurring) or _is_numbered_series(columns):
        return None
    signs = shaped + [cell for cell, _ in columns if is_sentence(cell)]
    if all(_blends_in(cell, values) for cell, values in columns if cell not in recurring):
        # A column of labels is often named after one of them, as "spam" is.
        signs += [cell for cell in recurring if not is_heading(cell)]
        signs += [cell for cell, values in columns if _reads_like(cell, values, is_alone=len(columns) == 1)]
    return next(iter(signs), None)


def is_second_header_row(upper: Row, lower: Row, below: Sequence[Row]) -> bool:
    """Tells whether `upper` only names groups of the columns that `lower` names. That takes clear evidence."""
    upper = [*(cell.strip() for cell in upper), *[""] * (len(lower) - len(upper))]
    grouped = [cell for at, cell in enumerate(lower) if at and cell.strip() and upper[at] in ("", upper[at - 1])]
    columns = _columns(lower, below)
    if not grouped or any(_shape(cell) or is_sentence(cell) for cell, _ in columns):
        return False
    signs = [cell for cell, values in columns if _stands_out(cell, values) or is_heading(cell)]
    return len(signs) >= 2 and 2 * len(signs) >= len(columns) and any(cell.strip() in signs for cell in grouped)


def is_heading(cell: str) -> bool:
    """Knows the words that short headings most often start or end with."""
    words = _WORD.findall(cell.casefold() if cell.isupper() else cell)
    if not 0 < len(words) <= 3 or is_sentence(cell):
        return False
    has_particle = len(words) == 3 and len(words[1]) <= 3  # as in "date of birth"
    return words[-1].casefold() in _HEADINGS or (has_particle and words[0].casefold() in _HEADINGS)


def is_sentence(cell: str) -> bool:
    """A question counts only if it is very long, since surveys head their columns with them."""
    words = cell.split()
    if len(cell) > _LONGEST_QUESTION or cell.endswith(("。", "！", "।")):
        return True
    return "?" not in cell and (len(words) >= 8 or (len(words) >= 3 and words[-1].endswith((".", "!"))))


def _columns(row: Row, below: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Pairs each filled cell with the values below it. Joined files repeat their header, which is no value."""
    others = [later for later in below if later != row]
    return [
        (cell.strip(), [later[at].strip() for later in others if at < len(later) and later[at].strip()])
        for at, cell in enumerate(row)
        if cell.strip()
    ]


def _shape(cell: str) -> str | None:
    return next((name for name, shape in _SHAPES.items() if len(cell) < 200 and shape.fullmatch(cell)), None)


def _usual_shape(values: list[str]) -> str | None:
    shapes = Counter(_shape(value) for value in values if value.casefold() not in _NO_VALUE)
    return next((shape for shape, count in shapes.items() if count >= 0.8 * shapes.total()), None)


def _stands_out(cell: str, values: list[str]) -> bool:
    """A word above numbers or dates is their name."""
    is_word = cell.casefold() not in _NO_VALUE and sum(map(str.isdigit, cell)) <= sum(map(str.isalpha, cell))
    return is_word and _usual_shape(values) not in (None, _shape(cell))


def _recurs(cell: str, values: list[str]) -> bool:
    """A column of ticks may repeat its name, as "Paid" does, and hold nothing else."""
    return {cell.casefold()} < set(map(str.casefold, values))


def _has_shape_of(cell: str, values: list[str]) -> bool:
    """A year may head a column of numbers, and a name such as col1 a column of codes that are built otherwise."""
    shape = _shape(cell)
    if shape == "code" and re.fullmatch(r"[A-Za-z_]+\d\d?", cell):
        return cell.rstrip(digits) in (value.rstrip(digits) for value in values)
    return shape is not None and shape == _usual_shape(values) and not re.fullmatch(r"(19|20)\d\d", cell)


def _is_numbered_series(columns: list[tuple[str, list[str]]]) -> bool:
    """Knows names such as Q1, Q2 and Q3."""
    cells = [cell for cell, _ in columns]
    stem = cells[0].rstrip(digits) if len(cells) > 1 else ""
    return bool(stem) and any(cells == [f"{stem}{first + at}" for at in range(len(cells))] for first in (0, 1))


def _reads_like(cell: str, values: list[str], is_alone: bool) -> bool:
    """It ends as a sentence does, and so do most values. Or it is a phrase that names and asks nothing."""
    if _SENTENCE_END.search(cell):
        return 2 * sum(bool(_SENTENCE_END.search(value)) for value in values) > len(values)
    words = cell.casefold().split()
    fewest = 2 if is_alone or (cell[0].islower() and len(words) > 2) else _FEWEST_PHRASE_WORDS
    return len(words) >= fewest and not _ASKING.match(cell) and _HEADINGS.isdisjoint(words)


def _blends_in(cell: str, values: list[str]) -> bool:
    is_only_question = "?" in cell and not any("?" in value for value in values)
    if not values or "_" in cell or is_only_question:
        return False
    if " " not in cell and 2 * sum(" " in value for value in values) > len(values):
        return False
    has_like_case = any(value[0].isupper() == cell[0].isupper() for value in values)
    return has_like_case and 2 * len(cell) >= median(map(len, values))
