"""Which terms stay: `min_df`, `max_df` and `max_features`."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import kernel
from nearkin.engine.spilling import large_array
from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.schema.vectorizer import Vectorizer

DROPPED = -1


def document_frequencies(matrix: Matrix, width: int, team: Team) -> Array:
    def count(start: int, stop: int) -> Array:
        frequencies = np.zeros(width, np.int32)
        _count_terms(matrix.terms[matrix.offsets[start] : matrix.offsets[stop]], frequencies)
        return frequencies

    return sum(team.share(count, matrix.offsets), np.zeros(width, np.int64))


def frequency_bounds(options: Vectorizer, documents: int) -> tuple[float, float]:
    fewest, most = (df if isinstance(df, int) else df * documents for df in (options.min_df, options.max_df))
    return fewest, most


def term_totals(counts: Matrix, width: int) -> Array:
    totals, step = np.zeros(width), 1 << 22  # `bincount` makes 64-bit copies of what it is given
    for start in range(0, len(counts.terms), step):
        totals += np.bincount(counts.terms[start : start + step], counts.values[start : start + step], width)
    return totals


def select_terms(
    frequencies: Array,
    totals: Callable[[], Array],
    spell: Callable[[Array], pa.Array],
    options: Vectorizer,
    documents: int,
) -> Array:
    """For each term, whether it stays. Only `max_features` asks for the terms' total counts and their spellings."""
    fewest, most = frequency_bounds(options, documents)
    kept: Array = (frequencies >= max(fewest, 1)) & (frequencies <= most)
    if options.max_features is not None and options.max_features < kept.sum():
        counts = frequencies if options.tf == "binary" else totals()
        cut = np.partition(counts[kept], -options.max_features)[-options.max_features]
        tied = np.flatnonzero(kept & (counts == cut))
        kept &= counts > cut
        kept[tied[pc.sort_indices(spell(tied)).to_numpy()[: options.max_features - kept.sum()]]] = True
    return kept


def counts_unseen(options: Vectorizer) -> bool:
    """Whether a query's unseen words count in its length. If not, a query with one known word would score 1."""
    return options.preset != "sklearn"


def no_terms(frequencies: Array, options: Vectorizer, documents: int) -> Problem:
    return Problem(Code.NO_TERMS, _why_no_terms(frequencies, options, documents))


def numbering_of(kept: Array) -> Array:
    """Numbers the kept terms from 0, and gives DROPPED for the others."""
    return np.where(kept, np.cumsum(kept) - 1, DROPPED).astype(np.int32)


def submatrix(matrix: Matrix, rows: Array, numbering: Array, team: Team, dtype: type = np.float32) -> Matrix:
    """Some rows, with their terms numbered anew and without the dropped ones."""
    spans = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(matrix.offsets[rows + 1] - matrix.offsets[rows], out=spans[1:])
    offsets = np.zeros_like(spans)
    team.share(lambda start, stop: _count_kept(matrix, rows, start, stop, numbering, offsets), spans)
    np.cumsum(offsets, out=offsets)
    part = Matrix(offsets, large_array(offsets[-1], np.int32), large_array(offsets[-1], dtype))
    team.share(lambda start, stop: _copy_kept(matrix, rows, start, stop, numbering, part), spans)
    return part


def renumbered(matrix: Matrix, numbering: Array, team: Team) -> Matrix:
    """Gives every term another number, on the same values."""
    if np.array_equal(numbering, np.arange(len(numbering))):
        return matrix
    terms = np.empty_like(matrix.terms)

    def renumber(start: int, stop: int) -> None:
        own = slice(matrix.offsets[start], matrix.offsets[stop])
        _renumber(matrix.terms[own], numbering, terms[own])

    team.share(renumber, matrix.offsets)
    return matrix._replace(terms=terms)


def _why_no_terms(frequencies: Array, options: Vectorizer, documents: int) -> str:
    if not len(frequencies):
        usual = Vectorizer()  # its defaults leave a term of every word
        chosen = (
            name for name in ("stop_words", "strip", "strip_accents") if getattr(options, name) != getattr(usual, name)
        )
        suspects = [f"`{name}`" for name in chosen if getattr(options, name)]
        suspects += ["`ngram_range`"] * (options.ngram_range[0] > 1)
        suspects += ["`preset: sklearn` (it drops single characters)"] * (options.preset == "sklearn")
        if suspects:
            return f"No document has a term left after {' and '.join(suspects)}. Relax that, or check the texts."
        return "Every text is blank or only punctuation. Check the texts, and `text_fields`."
    fewest, most = frequency_bounds(options, documents)
    low, high = f"`min_df: {options.min_df}`", f"`max_df: {options.max_df}`"
    if frequencies.max() < fewest <= most:
        return f"{low} removed every term: none is in more than {frequencies.max()} documents. Lower it."
    if fewest <= most < frequencies.min():
        return f"{high} removed every term: each is in {frequencies.min()} or more documents. Raise it."
    return (
        f"{low} asks for terms in at least {fewest:g} of the {documents} documents, and {high} for terms in "
        f"at most {most:g}. No term meets both. Lower the first, or raise the second."
    )


@kernel
def _count_terms(terms: Array, frequencies: Array) -> None:
    for term in terms:
        frequencies[np.uint32(term)] += 1


@kernel
def _renumber(terms: Array, numbering: Array, numbers: Array) -> None:
    for entry in range(len(terms)):
        numbers[entry] = numbering[np.uint32(terms[entry])]


@kernel
def _count_kept(matrix: Matrix, rows: Array, start: int, stop: int, numbering: Array, sizes: Array) -> None:
    for place in range(start, stop):
        size = 0
        for term in matrix.terms[matrix.offsets[rows[place]] : matrix.offsets[rows[place] + 1]]:
            size += numbering[np.uint32(term)] != DROPPED
        sizes[place + 1] = size


@kernel
def _copy_kept(matrix: Matrix, rows: Array, start: int, stop: int, numbering: Array, part: Matrix) -> None:
    for place in range(start, stop):
        entry, at = np.uintp(matrix.offsets[rows[place]]), np.uintp(part.offsets[place])
        while at < np.uintp(part.offsets[place + 1]):
            term = numbering[np.uint32(matrix.terms[entry])]
            part.terms[at], part.values[at] = term, matrix.values[entry]
            at += np.uintp(term != DROPPED)
            entry += np.uintp(1)
