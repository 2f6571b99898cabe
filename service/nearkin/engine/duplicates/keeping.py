"""Decides which rows stay: each is compared with the earlier rows that have stayed, the closest first.

Without verification, few rows of a large group stay, and so the search stays small. With it, all the fillings of a
form may stay, though each is close to every other. Such *variants* go into an index of their own, which leaves out the
form's terms, and in which only the most promising few are scored.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.duplicates.index import (
    Index,
    Probe,
    add_posting,
    find_matches,
    insert,
    keep_matching,
    sum_prefixes,
)
from nearkin.engine.duplicates.prefixes import LEVELS, Prefixes
from nearkin.engine.score import Vectors
from nearkin.engine.team import Team
from nearkin.engine.text.vocabulary import mixed
from nearkin.engine.verification.comparison import Workspace, compare
from nearkin.engine.verification.review import MOST_CONFLICTS
from nearkin.engine.verification.rules import HARMLESS
from nearkin.engine.verification.wording import Wording

KEPT = -1
_CHUNK = 2048
_LONGEST_LIST = 8192
"""A term in more rows' prefixes is taken for part of a form, and tells none of its variants apart."""


class Matches(NamedTuple):
    duplicate_of: Array
    scores: Array

    @classmethod
    def none(cls, rows: int) -> "Matches":
        return cls(np.full(rows, KEPT, np.int32), np.zeros(rows))


class Verifier(NamedTuple):
    wording: Wording
    texts: Array  # int32 (rows): the row's place in `wording`. It is empty if nothing is verified.
    first_equals: Array  # int32 (rows): most likely the first row with the same words

    @classmethod
    def of(cls, wording: Wording, rows: Array, vectors: Vectors) -> "Verifier":
        """`wording` is that of these rows, which ascend."""
        texts, first_equals = np.zeros(vectors.matrix.rows, np.int32), np.arange(vectors.matrix.rows, dtype=np.int32)
        hashes = np.empty(len(rows), np.uint64)
        _hash_words(wording.offsets, wording.words, rows, vectors, hashes)
        _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
        texts[rows], first_equals[rows] = np.arange(len(rows)), rows[firsts[groups]]
        return cls(wording, texts, first_equals)

    @classmethod
    def none(cls) -> "Verifier":
        return cls(Wording.empty(), np.zeros(0, np.int32), np.zeros(0, np.int32))


class _Kept(NamedTuple):
    """The rows that have stayed."""

    firsts: Index
    probe: Probe
    variants: Index
    variant_probe: Probe


def keep_firsts(
    vectors: Vectors,
    prefixes: Prefixes,
    threshold: float,
    suspects: Array,
    verifier: Verifier,
    matches: Matches,
    team: Team,
    first_query: int = 0,
) -> Matches:
    """Gives each suspect its best earlier kept row, if that beats the match that it has. A row with none is kept.

    Returns each row's closest conflict.
    """
    rows, index = vectors.matrix.rows, Index.empty(prefixes)
    variants = Index(index.lists.copy(), np.empty_like(index.postings))
    kept, rivals = _Kept(index, Probe.of(vectors), variants, Probe.of(vectors)), Matches.none(rows)
    space = Workspace.of(verifier.wording)
    for start in team.tracked(range(0, rows, _CHUNK)):
        stop, indexed = min(start + _CHUNK, rows), first_query or rows
        _keep_firsts(
            start, stop, indexed, suspects, threshold, vectors, prefixes, kept, verifier, space, matches, rivals
        )
    return rivals


@kernel
def _hash_words(offsets: Array, words: Array, rows: Array, vectors: Vectors, hashes: Array) -> None:
    """Takes in the vector's first term too, which differs between the groups of `within`."""
    for text, row in enumerate(rows):
        start = vectors.matrix.offsets[row]
        total = np.uint64(vectors.matrix.terms[start] if start < vectors.matrix.offsets[row + 1] else 0)
        for word in words[offsets[text] : offsets[text + 1]]:
            total = mixed(total + np.uint64(1)) ^ np.uint64(word)
        hashes[text] = total


@inlined
def _insert_variant(variants: Index, prefixes: Prefixes, row: int) -> None:
    for entry in range(prefixes.matrix.offsets[row], prefixes.matrix.offsets[row + 1]):
        term = prefixes.matrix.terms[entry]
        end = variants.lists[term + 1].start if term + 1 < len(variants.lists) else len(variants.postings)
        if end - variants.lists[term].start <= _LONGEST_LIST:
            add_posting(variants, prefixes, row, entry)


@routine
def _nominate_variants(row: int, prefixes: Prefixes, variants: Index, probe: Probe) -> int:
    """Starts `probe.rows` with the variants that share the most weight with the row's prefix."""
    count = 0
    for other in probe.rows[: sum_prefixes(row, LEVELS, prefixes, variants, probe)]:
        total, place, probe.sums[other] = probe.sums[other], count, 0
        while place and probe.scores[place - 1] < total:
            if place < MOST_CONFLICTS:
                probe.rows[place], probe.scores[place] = probe.rows[place - 1], probe.scores[place - 1]
            place -= 1
        if place < MOST_CONFLICTS:
            probe.rows[place], probe.scores[place] = other, total
        count = min(count + 1, MOST_CONFLICTS)
    return count


@inlined
def _beats(other: int, score: float, rival: int, rival_score: float) -> bool:
    return score > rival_score or (score == rival_score and other < rival)


@inlined
def _take_best(probe: Probe, count: int) -> tuple[int, float]:
    """Leaves the others in the first `count` - 1 places."""
    best = 0
    for place in range(1, count):
        if _beats(probe.rows[place], probe.scores[place], probe.rows[best], probe.scores[best]):
            best = place
    other, score = probe.rows[best], probe.scores[best]
    probe.rows[best], probe.scores[best] = probe.rows[count - 1], probe.scores[count - 1]
    return other, score


@kernel
def _keep_firsts(
    start: int,
    stop: int,
    indexed: int,
    suspects: Array,
    threshold: float,
    vectors: Vectors,
    prefixes: Prefixes,
    kept: _Kept,
    verifier: Verifier,
    space: Workspace,
    matches: Matches,
    rivals: Matches,
) -> None:
    (duplicate_of, scores), probe, extra, texts = matches, kept.probe, kept.variant_probe, verifier.texts
    for row in range(start, stop):
        count = conflicts = 0
        equal = row
        if suspects[row]:
            count = find_matches(row, threshold, vectors, prefixes, kept.firsts, probe)
        if suspects[row] and len(texts):
            # However many variants there are, a row must meet the one with its very words.
            nominated, equal = _nominate_variants(row, prefixes, kept.variants, extra), verifier.first_equals[row]
            extra.rows[nominated] = equal
            nominated += equal < min(row, indexed) and duplicate_of[equal] == KEPT
            for place in range(keep_matching(row, nominated, threshold, vectors, extra)):
                probe.rows[count], probe.scores[count], count = extra.rows[place], extra.scores[place], count + 1
        for left in range(count, 0, -1):
            other, score = _take_best(probe, left)
            if not _beats(other, score, duplicate_of[row], scores[row]) or (conflicts >= MOST_CONFLICTS and score < 1):
                break
            if conflicts >= MOST_CONFLICTS and other != equal:
                continue
            if not len(texts) or compare(verifier.wording, texts[other], texts[row], threshold, space)[0] == HARMLESS:
                duplicate_of[row], scores[row] = other, score
                break
            if not conflicts:
                rivals.duplicate_of[row], rivals.scores[row] = other, score
            conflicts += 1
        if duplicate_of[row] == KEPT and row < indexed:
            if conflicts < MOST_CONFLICTS:
                insert(kept.firsts, prefixes, row)
            else:
                _insert_variant(kept.variants, prefixes, row)
