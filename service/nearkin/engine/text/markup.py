"""Reads HTML as the text that it shows."""

import html
import re
from html.entities import html5

import numpy as np
from selectolax.lexbor import LexborHTMLParser

from nearkin.engine.compiler import kernel
from nearkin.engine.machine import load_word
from nearkin.engine.text.strings import Strings, Tokens, add_token
from nearkin.engine.text.substitution import is_digit, is_letter, next_byte, substituted

_UNSEEN_TAGS = ["script", "style", "template"]
# These may stand inside a word. Every other tag parts two words.
_INLINE_TAGS = ["b", "i", "u", "em", "strong", "mark", "sub", "sup", "small", "wbr", "font"]

_BLOCKS = """address article aside blockquote body br caption center dd details div dl dt fieldset figcaption figure
    footer form h[1-6] head header hr html legend li main nav ol p pre section summary table tbody tfoot thead tr ul"""
_OTHERS = """a abbr audio big button circle cite code col colgroup del dfn g img input ins kbd label link meta option
    path picture q rect s samp select source span strike svg td th time tt var video
    title textarea iframe noscript [a-z]{1,5}:[a-z]{1,20}"""
_UNSEEN = "|".join(_UNSEEN_TAGS)
# No tag has another "<" in it, and each other part may run to the end, so the time is linear for any text.
_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+|/)?>"""


def _names(*lists: str) -> str:
    return "|".join(" ".join(lists).split())


_KNOWN = _names(_BLOCKS, _OTHERS, *_INLINE_TAGS)
_CODE = r"```.*?(?:```|\Z)|`[^`\n]++`"
# An opening tag is no proof: programmers write of "a <div>", and of "List<b>".
_PROOF = re.compile(
    rf"{_CODE}|(</(?:{_KNOWN}|{_UNSEEN})>|<br ?/?>|<img\s[^<>]*=|<!doctype html|<p>[^<]*+<p>)",
    re.IGNORECASE | re.DOTALL,
)
_PROOF_STARTS = tuple(int.from_bytes(start) for start in (b"br", b"im", b"!d", b"p>"))
_MARKUP = re.compile(
    rf"(?P<code>{_CODE})|(?P<line></?(?:{_names(_BLOCKS)}){_ATTRIBUTES})|(?P<raised>(?<=\d)<sup>)"
    rf"|(?P<nothing></?(?:{_names(*_INLINE_TAGS)}){_ATTRIBUTES})|</?(?:{_KNOWN}){_ATTRIBUTES}"
    rf"|<(?P<unseen>{_UNSEEN}){_ATTRIBUTES}.*?(?:</(?P=unseen)>|(?P<open>\Z))|<!--.*?(?:-->|\Z)|<(?:!doctype|\?xml)[^<>]*+>",
    re.IGNORECASE | re.DOTALL,
)
_LESS, _SLASH, _AMPERSAND, _HASH, _SEMICOLON = b"</&#;"
_AMP = np.uint64(int.from_bytes(b"amp;", "little"))
_LONGEST_ENTITY = 40


def without_html(texts: Strings) -> Strings:
    """Parses every text as HTML."""
    return Strings.of([_visible_text(text) if "<" in text or "&" in text else text for text in texts.decoded()]).piece()


def without_markup(texts: Strings) -> Strings:
    """Reads only the texts that are HTML as such, and decodes the entities of all."""
    return substituted(substituted(texts, _find_tagged_texts, _read_if_html), _find_entities, _decode_entity)


def _visible_text(source: str) -> str:
    page = LexborHTMLParser(source)
    page.strip_tags(_UNSEEN_TAGS)
    page.unwrap_tags(_INLINE_TAGS, delete_empty=True)
    page.merge_text_nodes()
    return str(page.text(separator=" "))


def _read_if_html(text: str) -> str:
    """Takes out known tags only, and builds no tree.

    A parser would swallow whatever looks like a tag, such as <ann@example.com>, and some nestings cost it their square.
    """
    if not any(found[1] for found in _PROOF.finditer(text)):
        return text
    visible = _MARKUP.sub(_shown_for, text)
    return visible if visible.strip() else text  # what shows nothing is code


def _shown_for(markup: re.Match[str]) -> str:
    if markup["code"] or markup["open"] is not None:
        return markup[0]
    return "\n" if markup["line"] else "" if markup["nothing"] else " "


def _decode_entity(entity: str) -> str:
    """Text that has passed through two programs is often escaped twice, as in &amp;nbsp;."""
    while entity.startswith("&amp;"):
        entity = "&" + entity[5:]
    return html.unescape(entity) if entity[1:] in html5 or re.fullmatch(r"&#x?\w{1,8};", entity) else entity


@kernel
def _find_tagged_texts(texts: Strings, parts: Tokens) -> int:
    """Finds those that may hold a `_PROOF`, by the first letters of a tag."""
    data, count = texts.data, 0
    for text in range(len(texts.offsets) - 1):
        start, end = texts.offsets[text], texts.offsets[text + 1]
        at = next_byte(data, start, end, _LESS)
        while at + 2 < end:
            first, second = data[at + 1] | 0x20, data[at + 2] | 0x20
            if data[at + 1] == _SLASH or (first << 8 | second) in _PROOF_STARTS:
                count = add_token(parts, count, start, end)
                break
            at = next_byte(data, at + 1, end, _LESS)
    return count


@kernel
def _find_entities(texts: Strings, parts: Tokens) -> int:
    data, count = texts.data, 0
    for text in range(len(texts.offsets) - 1):
        end = texts.offsets[text + 1]
        start = next_byte(data, texts.offsets[text], end, _AMPERSAND)
        while start < end:
            stop = start
            for at in range(start + 1, min(start + _LONGEST_ENTITY, end)):
                if data[at] == _SEMICOLON and at > start + 2:
                    stop = at + 1
                    if load_word(data, at - 3) & np.uint64(0xFFFFFFFF) != _AMP:
                        break
                elif not (is_letter(data[at]) or is_digit(data[at]) or data[at] == _HASH):
                    break
            if stop > start:
                count = add_token(parts, count, start, stop)
            start = next_byte(data, start + 1, end, _AMPERSAND)
    return count
