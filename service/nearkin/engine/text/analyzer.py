"""The steps from text to terms, in their order."""

from functools import lru_cache

from nearkin.engine.text.accents import without_accents
from nearkin.engine.text.folding import Folding
from nearkin.engine.text.joining import APOSTROPHES, HYPHENS, POSSESSIVES, join_words
from nearkin.engine.text.korean import without_particles
from nearkin.engine.text.links import without_tracking, without_urls
from nearkin.engine.text.markup import without_html, without_markup
from nearkin.engine.text.ngrams import character_ngrams, word_ngrams
from nearkin.engine.text.rewriting import Rewriter, WordRules
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.words import blank_numbers, split_words
from nearkin.schema.vectorizer import Vectorizer

_CLEANERS = {"html": without_html, "markup": without_markup, "urls": without_urls, "tracking": without_tracking}
_JOINTS = {"hyphens": HYPHENS, "apostrophes": APOSTROPHES | POSSESSIVES}


class Analyzer:
    """Turns batches of padded texts into terms. It serves one thread."""

    def __init__(self, options: Vectorizer) -> None:
        self._options = options
        rewrites = options.stop_words or options.synonyms or options.stem or options.lemmatize
        self._rewrite = Rewriter(word_rules(options.model_dump_json())) if rewrites else None

    def __call__(self, texts: Strings) -> Tokens:
        options = self._options
        texts = normalized(cleaned(texts, options), options)
        shortest, longest = options.ngram_range
        if options.analyzer != "word":
            return character_ngrams(texts, shortest, longest, within_words=options.analyzer == "char_wb")
        words = words_of(texts, options)
        if self._rewrite:
            words = self._rewrite(words)[0]
        return words if longest == 1 else word_ngrams(words, shortest, longest)


def terms_of(text: str, options: Vectorizer) -> list[str]:
    return Analyzer(options)(Strings.of([text]).piece()).decoded(0)


def cleaned(texts: Strings, options: Vectorizer) -> Strings:
    """Removes what a reader does not see, or does not read."""
    for name, clean in _CLEANERS.items():
        if name in options.strip:
            texts = clean(texts)
    return texts


def normalized(texts: Strings, options: Vectorizer) -> Strings:
    """Makes one spelling of the many that a word has. The result is always a new buffer."""
    texts = _folding(options)(texts)
    # Stemmers and dictionaries go by the accents, so under those it is the base form that loses them.
    if options.strip_accents == "auto" and not (options.stem or options.lemmatize):
        texts = without_accents(texts)
    if "numbers" in options.strip:
        blank_numbers(texts)
    return texts


def words_of(texts: Strings, options: Vectorizer) -> Tokens:
    if "particles" in options.strip:
        texts = without_particles(texts)
    words = split_words(texts, options.preset == "sklearn")
    if joints := sum(joint for name, joint in _JOINTS.items() if name in options.strip):
        join_words(words, joints)
    return words


@lru_cache(maxsize=16)
def word_rules(options_json: str) -> WordRules:
    options = Vectorizer.model_validate_json(options_json)
    # A listed number is still a word of the list.
    listed = options.model_copy(update={"strip": [name for name in options.strip if name != "numbers"]})

    def split(phrases: list[str]) -> list[list[str]]:
        tokens = words_of(normalized(Strings.of(phrases).piece(), listed), listed)
        return [tokens.decoded(phrase) for phrase in range(len(phrases))]

    return WordRules(options, _folding(options).fold, split)


def _folding(options: Vectorizer) -> Folding:
    accents = None if options.strip_accents == "auto" else options.strip_accents
    return Folding(options.preset == "sklearn", options.lowercase, accents, "emoji" in options.strip)
