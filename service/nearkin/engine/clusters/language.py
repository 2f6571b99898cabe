"""What clustering knows of a language: its function words, and which words are forms of one."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.stages import Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.accents import unaccented
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.function_words import LANGUAGES, function_words, languages_in, listed_among
from nearkin.engine.text.language import base_forms
from nearkin.engine.text.strings import Strings
from nearkin.schema.vectorizer import Vectorizer

FUNCTION_WORD_WEIGHT = 0.3
"""They are played down, and not dropped: "not" and "why" can be what sets a topic apart."""
TEXTS, CHARACTERS = 1000, 300
STEMMED_AT_ONCE = 25_000


def sampled_texts(texts: int) -> Array:
    """Chooses, among so many texts, those that the language is told from."""
    return np.arange(0, texts, texts // TEXTS + 1)


def detect_language(sample: pa.Array) -> str | None:
    """Gives the language whose function words are commonest, if any are common."""
    options = Vectorizer()
    counts = count_terms(Corpus(Strings.of(pc.utf8_slice_codeunits(sample, 0, CHARACTERS))), options, Team())
    listed = listed_among(counts.vocabulary.terms(), options)
    found = languages_in(listed, np.bincount(counts.matrix.terms), fewest_words=1)
    return LANGUAGES[found[0]] if found else None


def emphasis_of(terms: pa.Array, language: str | None) -> Array:
    words = function_words(language)
    listed = pc.is_in(terms, pa.array(sorted({*words, *map(unaccented, words)}), terms.type))
    return np.where(listed.to_numpy(zero_copy_only=False), FUNCTION_WORD_WEIGHT, 1.0)


def stem_numbers(terms: pa.Array, language: str, stages: Stages) -> Array:
    """Gives the same number to terms with the same stem."""
    slices = [terms[first : first + STEMMED_AT_ONCE] for first in range(0, len(terms), STEMMED_AT_ONCE)]
    stems = pa.concat_arrays(stages.map(partial(_stems, language), slices))
    numbers: Array = stems.dictionary_encode().indices.to_numpy()
    return numbers


@task
def _stems(language: str, terms: pa.Array, team: Team) -> pa.Array:
    stem = base_forms(Vectorizer(stem=True, language=language, strip_accents=None), str)
    return pa.array(stem(terms.to_pylist()), terms.type)
