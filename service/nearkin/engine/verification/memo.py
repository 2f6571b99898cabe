"""Remembers comparisons. Deciding who stays may take two rounds, and listing the conflicts meets the same pairs."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined
from nearkin.engine.text.vocabulary import mixed
from nearkin.engine.verification.comparison import Workspace, compare
from nearkin.engine.verification.wording import Wording

_ENTRY = np.dtype([("key", np.uint64), ("verdict", np.int64, 5)])
_SLOTS_PER_TEXT, _MOST_SLOTS = 16, 1 << 19


def empty_memo(texts: int = 0) -> Array:
    """Makes a table in which each pair has one slot, and a later pair displaces an earlier one."""
    return np.zeros(min(1 << (_SLOTS_PER_TEXT * texts).bit_length(), _MOST_SLOTS), _ENTRY)


@inlined
def compare_once(
    wording: Wording, a: int, b: int, threshold: float, space: Workspace, memo: Array, may_write: bool
) -> tuple[int, int, int, int, int]:
    """Gives what `compare` does. A memo serves one wording and one threshold. Only a lone thread may write."""
    # A text may be marked as a form between two rounds. A free slot's key is 0.
    key = np.uint64(2 * a + wording.is_form[a]) << np.uint64(32) | np.uint64(2 * b + wording.is_form[b])
    entry = memo[mixed(key) >> np.uint64(32) & np.uint64(len(memo) - 1)]
    known = entry.verdict
    if entry.key == key and key:
        return known[0], known[1], known[2], known[3], known[4]
    verdict = compare(wording, a, b, threshold, space)
    if may_write:
        entry.key = key
        known[0], known[1], known[2], known[3], known[4] = verdict
    return verdict
