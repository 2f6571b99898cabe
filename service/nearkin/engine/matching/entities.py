"""Groups one list's records into entities, by agglomerative clustering with average linkage.

Two groups merge only if the pairs between them are likely on average, so one link cannot chain them together.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import kernel, routine
from nearkin.engine.identical import first_equals
from nearkin.engine.matching.learning import CERTAIN
from nearkin.engine.matching.pairs import NONE, Pairs, keys_of

SUREST = 8.0
"""No pair's log-odds count for more in an average, so that one pair cannot outvote all the others."""
_JUST = 1e-3


class _Graph(NamedTuple):
    offsets: Array  # int64 (rows + 1)
    neighbors: Array  # int32 (2 * pairs)
    log_odds: Array  # float32 (2 * pairs)


class _Groups(NamedTuple):
    """A group goes by one of its rows, and its members form a ring."""

    group_of: Array  # int32 (rows)
    following: Array  # int32 (rows): the next member
    sizes: Array  # int32 (rows)
    refused: Array  # int32 (rows): the group with which this one last failed to merge


def group_records(pairs: Pairs, log_odds: Array, cut: float, rows: int) -> Array:
    """Gives each row's first row in its entity. Log-odds of CERTAIN, for or against, are always obeyed."""
    links = np.flatnonzero(log_odds >= cut)
    links = links[np.argsort(-log_odds[links], kind="stable")]
    likely, is_linked = pairs.only(links), np.zeros(rows, np.bool_)
    is_linked[likely.a] = is_linked[likely.b] = True
    is_certain, matters = log_odds[links] >= CERTAIN, is_linked[pairs.a] & is_linked[pairs.b]
    pairs, log_odds = pairs.only(matters), log_odds[matters]
    graph = _Graph(offsets_of(np.bincount(np.concatenate(pairs), minlength=rows)), *_room(2 * len(log_odds)))
    _fill(pairs, log_odds, graph.offsets[:-1].copy(), graph)
    own = np.arange(rows, dtype=np.int32)
    groups = _Groups(own.copy(), own.copy(), np.ones(rows, np.int32), np.full(rows, NONE, np.int32))
    _merge(likely, is_certain, graph, cut, groups)
    firsts = own.copy()
    np.minimum.at(firsts, groups.group_of, own)
    return np.asarray(firsts[groups.group_of])


def in_view_of_entities(pairs: Pairs, log_odds: Array, entities: Array, cut: float) -> Array:
    """Puts each pair on the side of the cut where its entities are, with the average log-odds of the pairs like it."""
    one, other = entities[pairs.a], entities[pairs.b]
    is_overruled = (one == other) != (log_odds >= cut)
    is_concerned = np.zeros(len(entities), np.bool_)
    is_concerned[one[is_overruled]] = True
    if not len(places := np.flatnonzero(is_concerned[one] | is_concerned[other])):
        return log_odds
    one, other = one[places], other[places]
    alike = first_equals(keys_of(one, other, are_two_lists=False))
    means = np.bincount(alike, log_odds[places].clip(-SUREST, SUREST))[alike] / np.bincount(alike)[alike]
    # The mean of a whole entity flatters its weakest pair.
    means = np.where(one == other, cut + ((means - cut) / 2).clip(min=_JUST), means.clip(max=cut - _JUST))
    log_odds = log_odds.copy()
    log_odds[places] = np.where(is_overruled[places], means, log_odds[places])
    return log_odds


def _room(entries: int) -> tuple[Array, Array]:
    return np.empty(entries, np.int32), np.empty(entries, np.float32)


@kernel
def _fill(pairs: Pairs, log_odds: Array, ends: Array, graph: _Graph) -> None:
    for pair in range(len(log_odds)):
        for row, other in ((pairs.a[pair], pairs.b[pair]), (pairs.b[pair], pairs.a[pair])):
            graph.neighbors[ends[row]], graph.log_odds[ends[row]] = other, log_odds[pair]
            ends[row] += 1


@routine
def _linkage(small: int, large: int, graph: _Graph, groups: _Groups) -> float:
    total, count, row = 0.0, 0, small
    for _ in range(groups.sizes[small]):
        for entry in range(graph.offsets[row], graph.offsets[row + 1]):
            if groups.group_of[graph.neighbors[entry]] == large:
                if graph.log_odds[entry] <= -CERTAIN:
                    return -np.inf
                total, count = total + min(max(graph.log_odds[entry], -SUREST), SUREST), count + 1
        row = groups.following[row]
    return total / count


@kernel
def _merge(links: Pairs, is_certain: Array, graph: _Graph, cut: float, groups: _Groups) -> None:
    """Goes over the links twice, since groups that have grown may then belong together."""
    for turn in range(2 * len(is_certain)):
        link = turn % len(is_certain)
        small, large = groups.group_of[links.a[link]], groups.group_of[links.b[link]]
        if (groups.sizes[small], large) > (groups.sizes[large], small):
            small, large = large, small
        if small == large or (groups.refused[small] == large and groups.refused[large] == small):
            continue
        if not is_certain[link] and _linkage(small, large, graph, groups) < min(cut, SUREST):
            groups.refused[small], groups.refused[large] = large, small
            continue
        row = small
        for _ in range(groups.sizes[small]):
            groups.group_of[row], row = large, groups.following[row]
        groups.following[small], groups.following[large] = groups.following[large], groups.following[small]
        groups.sizes[large], groups.refused[large] = groups.sizes[large] + groups.sizes[small], NONE
