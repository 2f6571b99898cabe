"""Says how alike two spellings are. They are spans of one array of letters."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine

MOST_EDITED = 64
"""Letters. The edit distance keeps a bit for each."""
PLACES = 256
"""The size of the table that `edit_distance` needs. Letters share its cells only across alphabets."""


@routine
def edit_distance(letters: Array, a: int, a_size: int, b: int, b_size: int, places: Array) -> int:
    """Counts insertions, deletions, changes and swaps of neighbours, in parallel bits (Hyyrö, 2003).

    `a_size` is from 1 to MOST_EDITED. `places` is all zeros, before and after.
    """
    one = np.uint64(1)
    for place in range(a_size):
        places[np.uint8(letters[a + place])] |= one << np.uint64(place)
    last, distance = one << np.uint64(a_size - 1), a_size
    rises, falls, diagonal, previous = ~np.uint64(0), np.uint64(0), np.uint64(0), np.uint64(0)
    for place in range(b_size):
        equal = places[np.uint8(letters[b + place])]
        swapped = ((~diagonal & equal) << one) & previous
        diagonal = (((equal & rises) + rises) ^ rises) | equal | falls | swapped
        more, less = falls | ~(diagonal | rises), diagonal & rises
        distance += int((more & last) != 0) - int((less & last) != 0)
        more = more << one | one
        rises, falls, previous = less << one | ~(diagonal | more), more & diagonal, equal
    for place in range(a_size):
        places[np.uint8(letters[a + place])] = 0
    return distance


@inlined
def common_prefix(letters: Array, a: int, b: int, most: int) -> int:
    size = 0
    while size < most and letters[np.uintp(a + size)] == letters[np.uintp(b + size)]:
        size += 1
    return size


@inlined
def is_contraction(letters: Array, short: int, short_size: int, long: int, long_size: int) -> bool:
    """Tells whether the one has the other's first letter, and some more of them in order, as "blvd" and "dept" do."""
    found = 1
    for place in range(1, long_size):
        found += found < short_size and letters[long + place] == letters[short + found]
    return found == short_size and bool(letters[short] == letters[long])
