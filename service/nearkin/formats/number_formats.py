"""Excel's number formats, and the numbers behind its dates."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

BUILT_IN_FORMATS = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    5: "($#,##0_);($#,##0)",
    6: "($#,##0_);[Red]($#,##0)",
    7: "($#,##0.00_);($#,##0.00)",
    8: "($#,##0.00_);[Red]($#,##0.00)",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    14: "mm-dd-yy",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: "m/d/yy h:mm",
    37: "(#,##0_);(#,##0)",
    38: "(#,##0_);[Red](#,##0)",
    39: "(#,##0.00_);(#,##0.00)",
    40: "(#,##0.00_);[Red](#,##0.00)",
    41: '_(* #,##0_);_(* (#,##0);_(* "-"_);_(@_)',
    42: '_($* #,##0_);_($* (#,##0);_($* "-"_);_(@_)',
    43: '_(* #,##0.00_);_(* (#,##0.00);_(* "-"??_);_(@_)',
    44: '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)',
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
    49: "@",
}
"""A file gives only the number of these (ECMA-376, 18.8.30). Excel shows some in its user's own way, such as 14."""

TIME_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
"""For a value that came with no format."""

_DAY = timedelta(days=1)
_TOKEN = re.compile(r'"([^"]*)"|\\(.)|([-+ ()/:])|(0)|(.)')
_FIRST_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')


def as_code(number: int, format: str) -> str | None:
    """Writes a number as a format such as 00000, 000-00-0000 or "SKU-"0000 shows it, and gives None for others."""
    literals = _literals_around_zeros(format)
    if literals is None or number < 0:
        return None
    places = len(literals) - 1
    digits = str(number).zfill(places)
    groups = [digits[: 1 - places], *digits[1 - places :], ""]
    return "".join(literal + group for literal, group in zip(literals, groups, strict=True))


def serial_number(value: date | time | timedelta) -> float:
    """Gives the days that a cell holds for a date or a time. Excel counts a 29 February 1900."""
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if isinstance(value, timedelta):
        return value / _DAY
    days = ((value if isinstance(value, datetime) else datetime.combine(value, time())) - datetime(1899, 12, 30)) / _DAY
    return days if days >= 61 else days - 1


@lru_cache(maxsize=256)
def _literals_around_zeros(format: str) -> tuple[str, ...] | None:
    literals = [""]
    for quoted, escaped, sign, zero, other in _TOKEN.findall(_FIRST_SECTION.findall(format)[0]):
        if other:
            return None
        literals[-1] += quoted + escaped + sign
        literals += [""] * len(zero)
    return tuple(literals) if len(literals) > 2 else None
