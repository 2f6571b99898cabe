"""The steps from text to terms, in their order."""

from functools import lru_cache

from nearkin.engine.text.folding import Folding
from nearkin.engine.text.markup import without_html, without_urls
from nearkin.engine.text.ngrams import character_ngrams, word_ngrams
from nearkin.engine.text.rewriting import Rewriter, WordRules
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.words import blank_numbers, split_words
from nearkin.schema.vectorizer import Vectorizer


class Analyzer:
    """Turns batches of padded texts into terms. It serves one thread."""

    def __init__(self, options: Vectorizer) -> None:
        self._options = options
        self._fold = _folding(options)
        rewrites = options.stop_words or options.synonyms or options.stem or options.lemmatize
        self._rewrite = Rewriter(_word_rules(options.model_dump_json())) if rewrites else None

    def __call__(self, texts: Strings) -> Tokens:
        options = self._options
        if "html" in options.strip:
            texts = without_html(texts)
        if "urls" in options.strip:
            texts = without_urls(texts)
        texts = self._fold(texts)
        if "numbers" in options.strip:
            blank_numbers(texts)

        shortest, longest = options.ngram_range
        if options.analyzer != "word":
            return character_ngrams(texts, shortest, longest, within_words=options.analyzer == "char_wb")
        words = split_words(texts, self._fold.like_sklearn)
        if self._rewrite:
            words = self._rewrite(words)
        return words if longest == 1 else word_ngrams(words, shortest, longest)


def terms_of(text: str, options: Vectorizer) -> list[str]:
    return Analyzer(options)(Strings.of([text]).piece()).decoded(0)


def _folding(options: Vectorizer) -> Folding:
    return Folding(options.preset == "sklearn", options.lowercase, options.strip_accents, "emoji" in options.strip)


@lru_cache(maxsize=16)
def _word_rules(options_json: str) -> WordRules:
    options = Vectorizer.model_validate_json(options_json)
    folding = _folding(options)

    def split(phrases: list[str]) -> list[list[str]]:
        tokens = split_words(folding(Strings.of(phrases).piece()), folding.like_sklearn)
        return [tokens.decoded(phrase) for phrase in range(len(phrases))]

    return WordRules(options, folding.fold, split)
