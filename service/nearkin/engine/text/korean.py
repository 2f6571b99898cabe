"""Cuts Korean words, which carry their particles and endings with them, into terms that match across those."""

import re
from functools import cache, lru_cache
from itertools import pairwise

from nearkin.engine.text.characters import character_kinds
from nearkin.engine.text.strings import Strings
from nearkin.engine.text.substitution import substituted
from nearkin.engine.text.words import Letters, find_words_with

_HANGUL = re.compile("[가-힣]+")
_ENDINGS = """은 는 을 를 에서 에게 한테 으로 부터 까지 처럼 보다 에는 에도 이나 이랑 하고 습니다
    습니까 입니다 입니까 합니다 합니까 됩니다 했습니다 됐습니다 었습니다 았습니다 어요 아요 해요 돼요 네요 에요
    예요 이에요 세요 었어요 았어요 했어요 하다 한다 했다 된다 됐다 었다 았다 이다 하는 하여 해서 어서 아서
    지만 는데"""
# Many nouns of two syllables end in one of these, as 사과 (apple) does, so they are dropped only from longer words.
_DOUBTFUL_ENDINGS = "이 가 의 에 도 로 와 과 만 들"
_STEM = re.compile(rf"(.+?)(?:{'|'.join(_ENDINGS.split())}|(?<=..)(?:{'|'.join(_DOUBTFUL_ENDINGS.split())})){{0,3}}")


def without_particles(texts: Strings) -> Strings:
    return substituted(texts, find_words_with, _terms_of_word, _syllables(), character_kinds())


@lru_cache(1 << 17)
def _terms_of_word(word: str) -> str:
    return _HANGUL.sub(_terms_of_run, word)


def _terms_of_run(run: re.Match[str]) -> str:
    """Gives the stem's first syllable, which is all of many a stem, and its pairs, which match inside compounds."""
    stem = _STEM.fullmatch(run[0])
    assert stem
    return " ".join(["", stem[1][0], *map("".join, pairwise(stem[1])), ""])


@cache
def _syllables() -> Letters:
    return Letters.of(range(ord("가"), ord("힣") + 1))
