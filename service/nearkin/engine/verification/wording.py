"""Reads texts as sequences of words, which is what a vector forgets."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.machine import trailing_zeros
from nearkin.engine.team import Team, row_ranges
from nearkin.engine.text.analyzer import cleaned, normalized, word_rules
from nearkin.engine.text.counting import BLOCK_BYTES
from nearkin.engine.text.function_words import listed_among
from nearkin.engine.text.joining import APOSTROPHES, join_words
from nearkin.engine.text.rewriting import Rewriter
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.engine.text.word_classes import UNSPACED_NEGATIONS
from nearkin.engine.text.words import split_words
from nearkin.engine.verification.chunks import chunks_of, words_by_text
from nearkin.engine.verification.traits import (
    AFTER_PAUSE,
    FACTS,
    IS_UNSPACED,
    NEGATION,
    SMALL,
    STARTS_LINE,
    classes_of,
    size_of,
)
from nearkin.schema.vectorizer import Vectorizer

_WORD_OPTIONS = {"strip", "lowercase", "strip_accents", "language", "stem", "lemmatize", "synonyms"}
_VOTERS = 100
FORM_LINES, FORM_LINE_LENGTH = 4, 10
"""A text is laid out as a form if it has at least so many lines, of at most so many words on average."""


class Wording(NamedTuple):
    offsets: Array  # int64 (texts + 1)
    words: Array  # int32: numbers in `spellings`
    traits: Array  # int32, beside `words`
    starts: Array  # int32, beside `words`: where the word's chunk starts in its text
    sizes: Array  # float64 (texts): in words, by `size_of`
    is_form: Array  # bool (texts)
    texts: Strings  # as they were sent, less their markup
    spellings: Strings

    @classmethod
    def empty(cls) -> "Wording":
        none, strings = np.zeros(0, np.int32), Strings.of([]).piece()
        return cls(np.zeros(1, np.int64), none, none, none, np.zeros(0), np.zeros(0, np.bool_), strings, strings)


class _Block(NamedTuple):
    words: Tokens
    traits: Array
    starts: Array
    texts: Strings


def read_wording(texts: pa.Array, vectorizer: Vectorizer, team: Team) -> Wording:
    """What the vectorizer strips, or takes for one word, is no difference. Its stop words do count: "not" is one."""
    options, whole = _word_options(vectorizer.model_dump_json(include=_WORD_OPTIONS)), Strings.of(texts)

    def read(rows: tuple[int, int]) -> tuple[Array, Array, Array, Array, pa.Array, Strings]:
        block, own = _read_block(whole.piece(*rows), options), Vocabulary()
        numbers, sizes = own.add(block.words), np.diff(block.words.offsets)
        return sizes, numbers, block.traits.copy(), block.starts.copy(), block.texts.arrow(), own.terms().piece()

    sizes, numbers, traits, starts, sources, terms = zip(
        *team.map(read, row_ranges(whole.offsets, BLOCK_BYTES)), strict=True
    )
    vocabulary = Vocabulary()
    for own_numbers, own_terms in zip(numbers, terms, strict=True):
        own_numbers[:] = vocabulary.add(Tokens.whole(own_terms))[own_numbers]

    spellings = vocabulary.terms().arrow()
    has_thousands = pc.match_substring_regex(spellings, r"^-?\d{1,3}(,\d{3})+([^,\d]|$)")
    spellings = pc.if_else(has_thousands, pc.replace_substring(spellings, ",", ""), spellings)
    wording = Wording(
        offsets_of(np.concatenate(sizes)),
        np.concatenate(numbers),
        np.concatenate(traits),
        np.concatenate(starts),
        np.zeros(whole.size),
        np.zeros(whole.size, np.bool_),
        Strings.of(pa.concat_arrays(sources)).piece(),
        Strings.of(spellings).piece(),
    )
    classes = _mark_classes(wording, vocabulary.terms().arrow(), options)
    if (classes & IS_UNSPACED).any():
        _mark_unspaced_negations(wording, vocabulary, options)
    return wording


@lru_cache(maxsize=16)
def _word_options(options_json: str) -> Vectorizer:
    """Words stay as short as they can, so that "non-" shows. Alignment sees through the joints of a compound anyway."""
    options = Vectorizer.model_validate_json(options_json)
    return options.model_copy(
        update={"strip": [name for name in options.strip if name not in ("hyphens", "particles")]}
    )


def _read_block(texts: Strings, options: Vectorizer) -> _Block:
    texts = cleaned(texts, options)
    chunks, firsts = chunks_of(texts)
    folded = normalized(chunks, options)
    by_chunk = split_words(folded, like_sklearn=False)
    join_words(by_chunk, APOSTROPHES)
    words, traits, starts = words_by_text(chunks, firsts, folded, by_chunk)
    if options.stem or options.lemmatize or options.synonyms:
        words, origins = Rewriter(word_rules(options.model_dump_json()))(words)
        traits, starts = traits[origins], starts[origins]
    return _Block(words, traits, starts, texts)


@lru_cache(maxsize=256)
def _spelled(options_json: str, entries: frozenset[str]) -> list[list[str]]:
    words = _read_block(Strings.of(list(entries)).piece(), Vectorizer.model_validate_json(options_json)).words
    return [words.decoded(entry) for entry in range(len(entries))]


@lru_cache(maxsize=256)
def _single_words(options_json: str, entries: frozenset[str]) -> pa.Array:
    return pa.array([words[0] for words in _spelled(options_json, entries) if len(words) == 1], pa.large_string())


def _mark_classes(wording: Wording, words: pa.Array, options: Vectorizer) -> Array:
    """Gives the classes of the distinct words."""
    lowered = pc.utf8_lower(words)
    classes = classes_of(lowered, partial(_single_words, options.model_dump_json()))
    listed, languages = listed_among(Strings.of(lowered).piece(), options), np.zeros(len(words), np.int64)
    languages[listed.terms] = listed.languages * (classes[listed.terms] & FACTS == 0)
    _add_classes(wording, classes, languages, np.empty(64, np.int64))
    return classes


@kernel
def _add_classes(wording: Wording, classes: Array, languages: Array, votes: Array) -> None:
    """Also measures the texts. A text's language is that whose function words are commonest among its first words."""
    offsets, words, traits = wording.offsets, wording.words, wording.traits
    for text in range(len(offsets) - 1):
        start, stop, best = offsets[text], offsets[text + 1], 0
        for language in range(len(votes)):
            votes[language] = 0
        for word in words[start : min(stop, start + _VOTERS)]:
            bits = languages[word]
            while bits:
                votes[trailing_zeros(bits)] += 1
                bits &= bits - 1
        for language in range(len(votes)):
            best = language if votes[language] > votes[best] else best
        size, lines = 0.0, 0
        for place in range(start, stop):
            traits[place] |= classes[words[place]] | SMALL * (languages[words[place]] >> best & 1)
            size, lines = size + size_of(traits[place]), lines + (traits[place] & STARTS_LINE != 0)
        wording.sizes[text], wording.is_form[text] = size, lines >= FORM_LINES and size <= FORM_LINE_LENGTH * lines


def _mark_unspaced_negations(wording: Wording, vocabulary: Vocabulary, options: Vectorizer) -> None:
    for letters in _spelled(options.model_dump_json(), UNSPACED_NEGATIONS):
        numbers = vocabulary.find(Tokens.whole(Strings.of(letters).piece()))
        if len(numbers) and UNKNOWN not in numbers:
            places = np.flatnonzero(wording.words[: max(len(wording.words) + 1 - len(numbers), 0)] == numbers[0])
            for step, number in enumerate(numbers[1:], 1):
                goes_on = wording.traits[places + step] & AFTER_PAUSE == 0
                places = places[goes_on & (wording.words[places + step] == number)]
            wording.traits[places[:, None] + np.arange(len(numbers))] |= NEGATION
