"""Decides which rows stay: each is compared with the earlier rows that have stayed, the closest first.

Without verification, few rows of a large group stay, and so the search stays small. With it, all the fillings of a
form may stay, though each is close to every other. Such *variants* go into an index of their own, which leaves out the
form's terms, and in which only the most promising few are scored.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.dense import AnyVectors
from nearkin.engine.duplicates.index import (
    UNSCREENED,
    Index,
    Probe,
    add_posting,
    find_matches,
    insert,
    keep_matching,
    sum_prefixes,
)
from nearkin.engine.duplicates.prefixes import LEVELS, Prefixes
from nearkin.engine.identical import first_equals
from nearkin.engine.score import Vectors
from nearkin.engine.team import Team
from nearkin.engine.text.vocabulary import mixed
from nearkin.engine.verification.comparison import Workspace
from nearkin.engine.verification.memo import compare_once, empty_memo
from nearkin.engine.verification.review import MOST_CONFLICTS
from nearkin.engine.verification.rules import HARMLESS, REWORDED
from nearkin.engine.verification.wording import Wording

KEPT = -1
MOST_VERSIONS = 2
"""Of one text, with other words or figures. More are the fillings of a template."""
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
    first_equals: Array  # int64 (rows): most likely the first row with the same words. Empty if nothing is verified.
    memo: Array

    @classmethod
    def of(cls, wording: Wording, rows: Array, vectors: AnyVectors) -> "Verifier":
        """`wording` is that of these rows, which ascend. They are known from here on by their places."""
        hashes = _group_marks(vectors, rows).astype(np.uint64)
        _hash_words(wording.offsets, wording.words, hashes)
        return cls(wording, first_equals(hashes), empty_memo(len(rows)))

    @classmethod
    def none(cls) -> "Verifier":
        return cls(Wording.empty(), np.zeros(0, np.int64), empty_memo())


class Rivals(NamedTuple):
    """Each row's closest conflict with an earlier kept row."""

    rows: Array  # KEPT where there is none
    scores: Array


class _Search(NamedTuple):
    """The rows that have stayed, and the buffers for searching them."""

    vectors: Vectors
    prefixes: Prefixes
    threshold: float
    indexed: int  # rows from here on are only queries
    firsts: Index
    probe: Probe
    variants: Index
    variant_probe: Probe
    is_in_form: Array  # bool (terms)


class Findings(NamedTuple):
    matches: Matches
    rivals: Rivals
    is_reworded: Array  # bool (rows): its match let replaced words or figures pass


def keep_firsts(
    vectors: Vectors,
    prefixes: Prefixes,
    threshold: float,
    suspects: Array,
    verifier: Verifier,
    matches: Matches,
    team: Team,
    first_query: int = 0,
    list_sizes: Array | None = None,
) -> Rivals:
    """Gives each suspect its best earlier kept row, if that beats the match that it has. A row with none is kept.

    If these vectors are only some of a job's, `list_sizes` has, for each term, the number of all its prefixes with it.
    """

    def run(space: Workspace, found: Findings, team: Team) -> None:
        firsts, indexed = Index.empty(prefixes), first_query or vectors.matrix.rows
        variants = Index(firsts.lists.copy(), np.empty_like(firsts.postings))
        is_in_form = (firsts.room_for(np.arange(vectors.width)) if list_sizes is None else list_sizes) > _LONGEST_LIST
        probe, extra = Probe.of(vectors), Probe.of(vectors)
        search = _Search(vectors, prefixes, threshold, indexed, firsts, probe, variants, extra, is_in_form)
        for start in team.tracked(range(0, len(suspects), _CHUNK)):
            _keep_firsts(start, min(start + _CHUNK, len(suspects)), suspects, search, verifier, space, found)

    return keep_in_rounds(run, verifier, matches, team)


def keep_in_rounds(
    run: Callable[[Workspace, Findings, Team], None], verifier: Verifier, matches: Matches, team: Team
) -> Rivals:
    """Has `run` decide on every row, and writes the outcome to `matches`.

    One text cannot show whether it is an article or a template, but many versions of it do. Those are marked as forms
    in the verifier's wording, and all is decided again.
    """
    rows, space = len(matches.scores), Workspace.of(verifier.wording)

    def one_round(team: Team) -> Findings:
        found = Findings(Matches(*map(np.copy, matches)), Rivals(*Matches.none(rows)), np.zeros(rows, np.bool_))
        run(space, found, team)
        return found

    found = one_round(team.during(0, 0.7))
    if len(fillings := _fillings_of_templates(found, verifier)):
        verifier.wording.is_form[fillings] = True
        found = one_round(team.during(0.7, 1))
    matches.duplicate_of[:], matches.scores[:] = found.matches
    return found.rivals


def _fillings_of_templates(found: Findings, verifier: Verifier) -> Array:
    """Finds the rows of the groups that have too many different versions."""
    duplicate_of, reworded = found.matches.duplicate_of, np.flatnonzero(found.is_reworded)
    kept, versions = np.unique(duplicate_of[reworded[verifier.first_equals[reworded] == reworded]], return_counts=True)
    templates = kept[versions > MOST_VERSIONS]
    return np.append(templates, np.flatnonzero(np.isin(duplicate_of, templates))) if len(templates) else templates


def _group_marks(vectors: AnyVectors, rows: Array) -> Array:
    """Gives numbers that differ between the groups of `within`, as a sparse row's first term does."""
    if not isinstance(vectors, Vectors):
        return np.take(vectors.groups, rows)
    starts, marks = vectors.matrix.offsets[rows], np.zeros(len(rows), np.int32)
    filled = starts < vectors.matrix.offsets[rows + 1]
    marks[filled] = vectors.matrix.terms[starts[filled]]
    return marks


@kernel
def _hash_words(offsets: Array, words: Array, hashes: Array) -> None:
    """Mixes each text's words into its hash."""
    for text in range(len(hashes)):
        total = hashes[text]
        for word in words[offsets[text] : offsets[text + 1]]:
            total = mixed(total + np.uint64(1)) ^ np.uint64(word)
        hashes[text] = total


@inlined
def _insert_variant(search: _Search, row: int) -> None:
    offsets, terms, _ = search.prefixes.matrix
    for entry in range(offsets[row], offsets[row + 1]):
        if not search.is_in_form[terms[entry]]:
            add_posting(search.variants, search.prefixes, row, entry)


@routine
def _nominate_variants(row: int, prefixes: Prefixes, variants: Index, probe: Probe) -> int:
    """Starts `probe.rows` with the variants that share the most weight with the row's prefix."""
    count = 0
    for other in probe.rows[: sum_prefixes(row, LEVELS, UNSCREENED, prefixes, variants, probe)]:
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
def beats(other: int, score: float, rival: int, rival_score: float) -> bool:
    return score > rival_score or (score == rival_score and other < rival)


@inlined
def _take_best(rows: Array, scores: Array, count: int) -> tuple[int, float]:
    """Leaves the others in the first `count` - 1 places."""
    best = 0
    for place in range(1, count):
        if beats(rows[place], scores[place], rows[best], scores[best]):
            best = place
    other, score = rows[best], scores[best]
    rows[best], scores[best] = rows[count - 1], scores[count - 1]
    return other, score


@inlined
def kept_equal(row: int, indexed: int, verifier: Verifier, found: Findings) -> int:
    """Gives the earlier row with the same words, if there is one and it has stayed. Else it gives KEPT."""
    equal = verifier.first_equals[row] if len(verifier.first_equals) else row
    return int(equal) if equal < min(row, indexed) and found.matches.duplicate_of[equal] == KEPT else KEPT


@inlined
def decide(
    row: int,
    equal: int,
    nominees: Array,
    nominee_scores: Array,
    threshold: float,
    verifier: Verifier,
    space: Workspace,
    found: Findings,
) -> int:
    """Verifies the nominees, the closest first, and counts the conflicts. After MOST_CONFLICTS, it tries `equal`."""
    (duplicate_of, scores), conflicts = found.matches, 0
    for left in range(len(nominees), 0, -1):
        other, score = _take_best(nominees, nominee_scores, left)
        if not beats(other, score, duplicate_of[row], scores[row]) or (conflicts >= MOST_CONFLICTS and equal == KEPT):
            break
        if conflicts >= MOST_CONFLICTS and other != equal:
            continue
        verdict = HARMLESS
        if len(verifier.first_equals):
            verdict = compare_once(verifier.wording, other, row, threshold, space, verifier.memo, True)[0]
        if verdict <= HARMLESS:
            duplicate_of[row], scores[row], found.is_reworded[row] = other, score, verdict == REWORDED
            break
        if not conflicts:
            found.rivals.rows[row], found.rivals.scores[row] = other, score
        conflicts += 1
    return conflicts


@inlined
def _nominate(row: int, equal: int, search: _Search) -> int:
    """Starts `search.probe` with the kept rows that reach the threshold. `equal` is one to try, or KEPT."""
    vectors, prefixes, threshold, _, firsts, probe, variants, extra, _ = search
    count = find_matches(row, threshold, vectors, prefixes, firsts, probe)
    nominated = _nominate_variants(row, prefixes, variants, extra)
    extra.rows[nominated] = equal
    for place in range(keep_matching(row, nominated + (equal != KEPT), threshold, vectors, extra)):
        probe.rows[count], probe.scores[count], count = extra.rows[place], extra.scores[place], count + 1
    return count


@kernel
def _keep_firsts(
    start: int, stop: int, suspects: Array, search: _Search, verifier: Verifier, space: Workspace, found: Findings
) -> None:
    probe = search.probe
    for row in range(start, stop):
        equal = kept_equal(row, search.indexed, verifier, found)
        count = _nominate(row, equal, search) if suspects[row] else 0
        conflicts = decide(row, equal, probe.rows[:count], probe.scores, search.threshold, verifier, space, found)
        if found.matches.duplicate_of[row] == KEPT and row < search.indexed:
            if conflicts < MOST_CONFLICTS:
                insert(search.firsts, search.prefixes, row)
            else:
                _insert_variant(search, row)
