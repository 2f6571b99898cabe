"""Takes web addresses out of text, or only the part of them that tracks who follows them."""

import re

import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.text.strings import Strings, Tokens, add_token
from nearkin.engine.text.substitution import is_digit, is_letter, next_byte, substituted

# Printable ASCII only, since Chinese or Thai text may follow an address with no space.
_URL = r"(?i)\b(?:(?:https?|ftp)://|www\.)[!#-;=?-~]+"
_TRACKING = re.compile(
    r"(?<=[?&#])(?:(?:utm|pk|mtm|hsa)_\w+|(?:fb|g|d|y|ms|tt|tw)clid|msclkid|[gw]braid|mc_[ce]id|igsh(?:id)?|_g[al]"
    r"|_hs(?:enc|mi)|mkt_tok|ref_(?:src|url)|si|feature|ocid|cmpid|spm|srsltid|gad_source)=[^&#,;]*&?",
    re.IGNORECASE,
)
_SHORTENERS = r"t\.co|goo\.gl|tinyurl\.com|lnkd\.in|amzn\.to|dlvr\.it|is\.gd|ift\.tt|fb\.me|\w+\.ly"
# An unknown shortener shows by a short name and a random code. These hosts look the same, and are none.
_OWN_CONTENT = r"imgur|youtu|redd|vimeo|gyazo|puu|flic"
_RANDOM = r"(?=\w*[a-z]\w*[A-Z]|\w+[A-Z]\w*[a-z]|\w*[a-z]\d+[a-z]|[A-Z]\w*\d[a-z])"
_SHORT_LINK = re.compile(
    rf"((?i:{_SHORTENERS})(?=/)|(?!{_OWN_CONTENT})[a-z]{{1,5}}\.[a-z]+(?=/{_RANDOM}))/[A-Za-z0-9]{{4,12}}([.,!:;]*)"
)
_LONGEST_SHORT_LINK, _LEAST_TEXT = 32, 30
_SLASH, _POINT, _MINUS, _QUERY = b"/.-?"
_AROUND = tuple(b"\"'()<>[]")


def without_urls(texts: Strings) -> Strings:
    return Strings.of(pc.replace_substring_regex(texts.arrow(), _URL, " ")).piece()


def without_tracking(texts: Strings) -> Strings:
    """Drops tracking parameters, and the code of a shortened link, which is new each time that a page is shared."""
    return substituted(texts, _find_links, _untracked)


def _untracked(link: str) -> str:
    if "?" in link:
        return _TRACKING.sub("", link).rstrip("?&#")
    short = _SHORT_LINK.fullmatch(link)
    return short[1] + short[2] if short else link


@inlined
def _start_of_host(data: Array, at: int, start: int) -> int:
    """Gives `at` itself if no host's name ends there."""
    first, has_point = at, False
    while first > start and (
        is_letter(data[first - 1]) or is_digit(data[first - 1]) or data[first - 1] in (_POINT, _MINUS)
    ):
        first -= 1
        has_point |= data[first] == _POINT
    return first if has_point and is_letter(data[at - 1]) else at


@kernel
def _find_links(texts: Strings, parts: Tokens) -> int:
    """Finds links, from the host on, that have a query or may be shortened.

    In a text that says little else, a shortened link is all that tells it from another, and so is passed over.
    """
    data, count = texts.data, 0
    for text in range(len(texts.offsets) - 1):
        done, end = texts.offsets[text], texts.offsets[text + 1]
        length, at = end - done, next_byte(data, done, end, _SLASH)
        while at < end:
            has_scheme = done < at < end - 1 and data[at - 1] == ord(":") and data[at + 1] == _SLASH
            start = at + 2 if has_scheme else _start_of_host(data, at, done)
            stop, has_query, slashes = max(start, at), False, 0
            while start != at and stop < end and ord(" ") < data[stop] < 0x7F and data[stop] not in _AROUND:
                has_query |= data[stop] == _QUERY
                slashes += data[stop] == _SLASH
                stop += 1
            is_short = slashes == 1 and stop - start <= _LONGEST_SHORT_LINK
            if has_query or (is_short and length - (stop - start) >= _LEAST_TEXT):
                count = add_token(parts, count, start, stop)
            done = max(stop, at + 1)
            at = next_byte(data, done, end, _SLASH)
    return count
