"""Finds where two sequences of words differ: the longest common run first, and then the same on each side of it.

This is the method of Ratcliff and Obershelp, as in difflib. It finds the natural edits, if not always the fewest.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine

EDIT = np.dtype([("a_start", np.int64), ("a_stop", np.int64), ("b_start", np.int64), ("b_stop", np.int64)])
"""These words of one text stand where the other has those. Either span may be empty."""
_END = 0
_MOST_PLACES = 16
"""Of one word, that are tried as the start of a run. A long run has rarer words too."""
_EFFORT = 40
"""Passes over the words, after which what is left counts as one edit. That bounds the time for shuffled texts."""


class Aligner(NamedTuple):
    """One thread's buffers."""

    first_place: Array  # int32 (distinct words): 1 + where the word first stands in b, and _END between uses
    next_place: Array  # int32 (words of a text): the same for its next place
    waiting: Array  # EDIT: spans that are still to be aligned
    edits: Array  # EDIT

    @classmethod
    def of(cls, distinct: int, longest: int) -> "Aligner":
        room = longest + 2
        return cls(np.zeros(distinct, np.int32), np.empty(room, np.int32), np.empty(room, EDIT), np.empty(room, EDIT))


@inlined
def set_edit(edits: Array, place: int, a_start: int, a_stop: int, b_start: int, b_stop: int) -> int:
    edit = edits[place]
    edit.a_start, edit.a_stop, edit.b_start, edit.b_stop = a_start, a_stop, b_start, b_stop
    return place + 1


@inlined
def spans_of(edits: Array, place: int) -> tuple[int, int, int, int]:
    edit = edits[place]
    return edit.a_start, edit.a_stop, edit.b_start, edit.b_stop


@inlined
def _longest_run(a: Array, b: Array, aligner: Aligner) -> tuple[int, int, int]:
    """Gives its start in each, and its length. Of equal runs, that nearest the diagonal wins."""
    for place in range(len(b) - 1, -1, -1):
        aligner.next_place[place], aligner.first_place[b[place]] = aligner.first_place[b[place]], place + 1
    best_a = best_b = best = at = 0
    while at < len(a):
        link, following = aligner.first_place[a[at]], at + 1
        for _ in range(_MOST_PLACES):
            if link == _END:
                break
            a_start, b_start, length = at, link - 1, 1
            while min(a_start, b_start) > 0 and a[a_start - 1] == b[b_start - 1]:
                a_start, b_start, length = a_start - 1, b_start - 1, length + 1
            while (
                a_start + length < len(a) and b_start + length < len(b) and a[a_start + length] == b[b_start + length]
            ):
                length += 1
            if length > best or (length == best and abs(a_start - b_start) < abs(best_a - best_b)):
                best_a, best_b, best = a_start, b_start, length
            link, following = aligner.next_place[link - 1], max(following, a_start + length)
        at = following
    for word in b:
        aligner.first_place[word] = _END
    return best_a, best_b, best


@routine
def align(a: Array, b: Array, aligner: Aligner) -> int:
    """Writes `aligner.edits` in the texts' order, and gives their number."""
    count, effort = 0, _EFFORT * (len(a) + len(b))
    waiting = set_edit(aligner.waiting, 0, 0, len(a), 0, len(b))
    while waiting:
        waiting -= 1
        a_start, a_stop, b_start, b_stop = spans_of(aligner.waiting, waiting)
        while a_start < a_stop and b_start < b_stop and a[np.uintp(a_start)] == b[np.uintp(b_start)]:
            a_start, b_start = a_start + 1, b_start + 1
        while a_start < a_stop and b_start < b_stop and a[np.uintp(a_stop - 1)] == b[np.uintp(b_stop - 1)]:
            a_stop, b_stop = a_stop - 1, b_stop - 1
        a_run = b_run = length = 0
        if a_start < a_stop and b_start < b_stop and effort > 0:
            effort -= a_stop - a_start + b_stop - b_start
            a_run, b_run, length = _longest_run(a[a_start:a_stop], b[b_start:b_stop], aligner)
        if length:
            a_run, b_run = a_start + a_run, b_start + b_run
            waiting = set_edit(aligner.waiting, waiting, a_run + length, a_stop, b_run + length, b_stop)
            waiting = set_edit(aligner.waiting, waiting, a_start, a_run, b_start, b_run)
        elif a_start < a_stop or b_start < b_stop:
            count = set_edit(aligner.edits, count, a_start, a_stop, b_start, b_stop)
    return count
