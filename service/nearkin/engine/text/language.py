"""Stop lists, stemmers and lemmas, each from the library that keeps them. Each loads when first asked for."""

from collections.abc import Callable, Collection

from nearkin.engine.cache import remembered
from nearkin.engine.text.accents import unaccented
from nearkin.engine.text.words import LONGEST_WORD
from nearkin.schema.vectorizer import Vectorizer

BaseForms = Callable[[list[str]], list[str]]


def stop_list(choice: str | list[str] | None) -> Collection[str]:
    words: Collection[str]
    if choice == "english":
        words = _english_stop_words()
    elif isinstance(choice, str):
        import stopwordsiso

        words = stopwordsiso.stopwords(choice)
    else:
        words = choice or []
    return words


@remembered
def _english_stop_words() -> frozenset[str]:
    """Importing scikit-learn takes longer than most jobs."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(ENGLISH_STOP_WORDS)


def base_forms(options: Vectorizer, fold: Callable[[str], str]) -> BaseForms:
    """Makes a function from words to their stems, their lemmas or themselves. It serves one thread."""
    to_base = _library_forms(options, fold)
    if options.strip_accents == "auto" and (options.stem or options.lemmatize):
        return lambda words: [unaccented(base) or base if _may_be_accented(base) else base for base in to_base(words)]
    return to_base


def _may_be_accented(word: str) -> bool:
    return not word.isascii() and len(word) <= LONGEST_WORD


def _library_forms(options: Vectorizer, fold: Callable[[str], str]) -> BaseForms:
    if options.stem:
        import Stemmer

        stemmer = Stemmer.Stemmer(options.language, maxCacheSize=0)  # each word comes only once
        return lambda words: [stem or word for stem, word in zip(stemmer.stemWords(words), words, strict=True)]
    if options.lemmatize:
        import simplemma

        language = str(options.language)
        return lambda words: [
            word if (lemma := simplemma.lemmatize(word, lang=language)) == word else fold(lemma) or word
            for word in words
        ]
    return lambda words: words
