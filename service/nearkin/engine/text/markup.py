"""Takes HTML and web addresses out of text."""

import pyarrow.compute as pc
from selectolax.lexbor import LexborHTMLParser

from nearkin.engine.text.strings import Strings

# Printable ASCII only, since Chinese or Thai text may follow an address with no space.
_URL = r"(?i)\b(?:(?:https?|ftp)://|www\.)[!#-;=?-~]+"
_UNSEEN_TAGS = ["script", "style", "template"]
# These may stand inside a word. Every other tag parts two words.
_INLINE_TAGS = ["b", "i", "u", "em", "strong", "mark", "sub", "sup", "small", "wbr", "font"]


def without_html(texts: Strings) -> Strings:
    return Strings.of([_visible_text(text) if "<" in text or "&" in text else text for text in texts.decoded()]).piece()


def without_urls(texts: Strings) -> Strings:
    return Strings.of(pc.replace_substring_regex(texts.arrow(), _URL, " ")).piece()


def _visible_text(html: str) -> str:
    page = LexborHTMLParser(html)
    page.strip_tags(_UNSEEN_TAGS)
    page.unwrap_tags(_INLINE_TAGS, delete_empty=True)
    page.merge_text_nodes()
    return str(page.text(separator=" "))
