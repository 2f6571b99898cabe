"""Verifies many pairs, and quotes the words of those that conflict."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.team import Team, row_ranges
from nearkin.engine.text.characters import character_kinds
from nearkin.engine.text.strings import Strings, start_before
from nearkin.engine.verification.chunks import BLANK_FIELD, FIELD_SEPARATOR, end_of_chunk
from nearkin.engine.verification.comparison import Workspace
from nearkin.engine.verification.memo import compare_once, empty_memo
from nearkin.engine.verification.rules import HARMLESS, REASONS, REWORDED
from nearkin.engine.verification.wording import Wording

MOST_CONFLICTS = 16
"""A document that conflicts with so many is one of a form's many fillings. Less close ones are passed over."""
_UNSEEN = -99
LONGEST_QUOTE_BYTES = 200
_VERDICT = np.dtype([("reason", np.int64), ("spans", np.int64, 4)])
_PAIRS_AT_ONCE = 4096


class Review(NamedTuple):
    agrees: Array  # bool (pairs)
    conflicts: Array  # the places of the pairs that conflict
    details: dict[str, pa.Array]  # reason, a_text and b_text, for each of those


def review_pairs(
    wording: Wording, a: Array, b: Array, threshold: float, team: Team, memo: Array | None = None
) -> Review:
    """The pairs come best first. Once a text in `b` has MOST_CONFLICTS, its later pairs neither agree nor conflict."""
    order = np.argsort(b, kind="stable")
    edges = np.append(np.flatnonzero(np.diff(b[order], prepend=-1)), len(order))
    verdicts = np.empty(len(order), _VERDICT)
    waiting = iter(row_ranges(edges, _PAIRS_AT_ONCE))  # shared by the threads
    a, b, kinds, memo = (
        a.astype(np.int32),
        b.astype(np.int32),
        character_kinds(),
        empty_memo() if memo is None else memo,
    )

    def work(_: int) -> None:
        space = Workspace.of(wording)
        for start, stop in waiting:
            team.report(int(edges[start]) / max(len(order), 1))
            _review(wording, a, b, order[edges[start] : edges[stop]], threshold, space, memo, kinds, verdicts)

    team.map(work, range(min(team.threads, len(order) // _PAIRS_AT_ONCE + 1)))
    conflicts = np.flatnonzero(verdicts["reason"] > HARMLESS)
    found = verdicts[conflicts]
    details = {
        "reason": pa.array(REASONS, pa.large_string()).take(np.ascontiguousarray(found["reason"])),
        "a_text": _quotes(wording.texts, found["spans"][:, 0], found["spans"][:, 1]),
        "b_text": _quotes(wording.texts, found["spans"][:, 2], found["spans"][:, 3]),
    }
    return Review(np.isin(verdicts["reason"], (HARMLESS, REWORDED)), conflicts, details)


def no_details() -> dict[str, pa.Array]:
    return dict.fromkeys(("reason", "a_text", "b_text"), pa.array([], pa.large_string()))


def _quotes(texts: Strings, starts: Array, stops: Array) -> pa.Array:
    spans = pa.LargeListViewArray.from_arrays(starts.copy(), stops - starts, pa.array(texts.data))
    offsets = np.append(0, np.cumsum(stops - starts))
    quotes = Strings(np.append(spans.flatten().to_numpy(), np.uint8(0)), offsets).arrow()
    quotes = pc.replace_substring(pc.replace_substring(quotes, BLANK_FIELD, ""), FIELD_SEPARATOR, " | ")
    return pc.utf8_rtrim(quotes, " .,;:!?。、，")


@inlined
def _bytes_of(wording: Wording, text: int, start: int, stop: int, kinds: Array) -> tuple[int, int]:
    """Finds the chunks of these words among the bytes of all texts."""
    if start == stop:
        return 0, 0
    data, base, starts = wording.texts.data, wording.texts.offsets[text], wording.starts[wording.offsets[text] :]
    first, end = base + starts[start], wording.texts.offsets[text + 1]
    last = end_of_chunk(data, kinds, base + starts[stop - 1], end)
    return first, last if last - first <= LONGEST_QUOTE_BYTES else start_before(data, first + LONGEST_QUOTE_BYTES + 1)


@kernel
def _review(
    wording: Wording,
    a: Array,
    b: Array,
    pairs: Array,
    threshold: float,
    space: Workspace,
    memo: Array,
    kinds: Array,
    verdicts: Array,
) -> None:
    text, conflicts = -1, 0
    for pair in pairs:
        if b[pair] != text:
            text, conflicts = b[pair], 0
        verdict = verdicts[pair]
        verdict.reason = _UNSEEN
        if conflicts < MOST_CONFLICTS:
            found = compare_once(wording, a[pair], b[pair], threshold, space, memo, False)
            verdict.reason, a_start, a_stop, b_start, b_stop = found
            conflicts += verdict.reason > HARMLESS
            verdict.spans[0], verdict.spans[1] = _bytes_of(wording, a[pair], a_start, a_stop, kinds)
            verdict.spans[2], verdict.spans[3] = _bytes_of(wording, text, b_start, b_stop, kinds)
