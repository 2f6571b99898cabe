"""Measures how alike the contents of columns are, whether or not their lists have records in common."""

from collections.abc import Sequence
from itertools import product
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.notations import compared_field
from nearkin.analyses.match.fields.samples import SampledColumn
from nearkin.analyses.match.values.canonical import canonical
from nearkin.analyses.match.values.texts import LETTER, NO_WORD, has_pattern, lengths, share
from nearkin.engine.arrays import Array
from nearkin.engine.matching.lists import Kind
from nearkin.engine.text.strings import Strings

_FIRST_LETTERS = 120


class Profile:
    """Has what a column's values are made of: bags of words, of trigrams and of shapes."""

    def __init__(self, column: SampledColumn) -> None:
        texts = canonical(column.values, column.kind, compared_field("", column, column).own_notation)
        if column.kind is Kind.DATE:  # two lists have years in common sooner than days
            texts = pc.utf8_replace_slice(texts, 4, 4, " ")
        texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, _FIRST_LETTERS))
        texts = pc.ascii_trim_whitespace(pc.replace_substring_regex(texts, f"{NO_WORD}+", " "))
        self.column, self.word_lists = column, pc.ascii_split_whitespace(texts.filter(lengths(texts) > 0))
        self.words = self.word_lists.flatten()
        self.distinct_words = self.words.unique()
        self.trigrams, self.shapes = _trigrams(self.words), _shapes(texts)
        self.mean_words = len(self.words) / max(len(texts), 1)
        self.with_letters = share(has_pattern(texts, LETTER))


WordOverlaps = dict[tuple[Profile, Profile], float]


def word_overlaps(own: Sequence[Profile], other: Sequence[Profile]) -> WordOverlaps:
    """Gives the overlap of each column's words with those of each of the other side's, in either order."""
    found = overlaps([each.words for each in own], [each.words for each in other]).round(9).ravel().tolist()
    forth = dict(zip(product(own, other), found, strict=True))
    return forth | {(b, a): overlap for (a, b), overlap in forth.items()}


def likeness(own: Sequence[Profile], other: Sequence[Profile]) -> Array:
    """Gives a number from 0 to 1 for each pair of columns. The shape is (own, other)."""
    words, trigrams, shapes = (
        overlaps(list(map(bag, own)), list(map(bag, other))) for bag in map(attrgetter, ["words", "trigrams", "shapes"])
    )
    return 0.5 * words + 0.25 * trigrams + 0.25 * shapes


def overlaps(own: Sequence[pa.Array], other: Sequence[pa.Array]) -> Array:
    """Gives the Bhattacharyya coefficient of each pair of bags: 1 if they have the same items in the same shares."""
    from scipy.sparse import csr_array

    bags = [*own, *other]
    items, sizes = pa.concat_arrays(bags).dictionary_encode(), np.array(list(map(len, bags)))
    owners = np.repeat(np.arange(len(bags)), sizes)
    roots = csr_array((1 / sizes[owners], (owners, items.indices)), (len(bags), len(items.dictionary) + 1)).sqrt()
    return np.asarray((roots[: len(own)] @ roots[len(own) :].T).toarray())


def _trigrams(words: pa.Array) -> pa.Array:
    data, offsets = Strings.of(pc.utf8_replace_slice(words, 0, 0, " "))
    letters = data[offsets[0] : offsets[-1]].astype(np.int32)
    return pa.array(letters[:-2] << 16 | letters[1:-1] << 8 | letters[2:])


def _shapes(texts: pa.Array) -> pa.Array:
    """A value's shape is its rough length, its number of words, and whether it has letters and digits."""
    has_letter, has_digit = has_pattern(texts, LETTER), has_pattern(texts, r"\d")
    # A number's exact length tells a postcode from a house number. A name's tells little.
    size = np.where(has_letter, np.log2(lengths(texts) + 1).astype(np.int64), lengths(texts))
    words = np.minimum(pc.count_substring(texts, " "), 3)
    return pa.array(((size * 4 + words) * 2 + has_letter) * 2 + has_digit)
