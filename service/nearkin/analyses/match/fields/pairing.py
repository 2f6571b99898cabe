"""Pairs the columns of two lists, by their contents and their headings together."""

import numpy as np

from nearkin.analyses.match.fields.joining import mentioned_in, parts_by_headings, parts_of
from nearkin.analyses.match.fields.kinds import WORDY_KINDS
from nearkin.analyses.match.fields.likeness import Profile, WordOverlaps, likeness, word_overlaps
from nearkin.analyses.match.fields.samples import ENOUGH_VALUES, SampledColumn
from nearkin.analyses.match.fields.topics import Topic
from nearkin.documents.compared import ColumnPair
from nearkin.engine.matching.lists import Kind

_LEAST_SCORE = 0.42
_SAME_HEADING, _SAME_TOPIC, _OTHER_TOPIC = 0.43, 0.3, -0.25
_SAME_KIND = {Kind.EMAIL: 0.3, Kind.PHONE: 0.3, Kind.DATE: 0.2, Kind.PERSON: 0.2, Kind.NUMBER: 0.1, Kind.CODE: 0.1}
_UNLIKE = 0.08
"""Below this likeness, even the same heading is not believed."""
_BROAD_TOPICS = (Topic.IDENTIFIER, Topic.KEY, Topic.CODE, Topic.MEASURE)
"""Two columns may have one of these in common, and still hold different things."""
_VAGUE_TOPICS = (None, Topic.NAME, Topic.PERSON, Topic.CODE, Topic.KEY, Topic.DATE)

_Pair = tuple[list[Profile], list[Profile]]


def paired(own: list[SampledColumn], other: list[SampledColumn]) -> list[ColumnPair]:
    """Finds the pairs with the highest total score, and then joins the columns that one side has split."""
    if not own or not other:
        return []
    sides = list(map(Profile, own)), list(map(Profile, other))
    pairs, shared = _assigned(*sides), word_overlaps(*sides)
    wholes = [(side, whole) for side in (0, 1) for whole in sides[side] if _may_have_parts(whole)]
    for side, whole in sorted(wholes, key=lambda each: each[1].mean_words):
        pairs = _with_parts(pairs, whole, side, sides[1 - side], shared)
    pairs += _mentions(pairs, *sides, shared)
    pairs.sort(key=lambda pair: min(map(sides[0].index, pair[0])))
    return [ColumnPair(*(tuple(part.column.names[0] for part in parts) for parts in pair)) for pair in pairs]


def _assigned(own: list[Profile], other: list[Profile]) -> list[_Pair]:
    from scipy.optimize import linear_sum_assignment

    alike = likeness(own, other)
    scores = np.array([[_score(a, b, alike[i, j]) for j, b in enumerate(other)] for i, a in enumerate(own)])
    # Rounding makes a tie the same tie on any machine.
    gains = np.maximum(scores - _LEAST_SCORE, 0).round(9)
    chosen = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return [([own[i]], [other[j]]) for i, j in chosen if gains[i, j]]


def _mentions(pairs: list[_Pair], own: list[Profile], other: list[Profile], shared: WordOverlaps) -> list[_Pair]:
    """A column that is left over is a field of its own, against the other side's text that has its values."""
    used = {each for pair in pairs for parts in pair for each in parts}
    found = [([each], [text]) for each in own if each not in used and (text := mentioned_in(each, other, shared))]
    return found + [
        ([text], [each]) for each in other if each not in used and (text := mentioned_in(each, own, shared))
    ]


def _score(own: Profile, other: Profile, alike: float) -> float:
    a, b = own.column, other.column
    if abs(own.with_letters - other.with_letters) > 0.9:
        return 0
    score = alike + _SAME_KIND.get(a.kind, 0) * (a.kind is b.kind)
    if _has_same_heading(own, other):
        is_unlike = alike < _UNLIKE and min(len(a.values), len(b.values)) >= ENOUGH_VALUES
        return 0 if is_unlike else score + _SAME_HEADING
    if a.topic and a.topic is b.topic:
        return score + _SAME_TOPIC / (3 if a.topic in _BROAD_TOPICS else 1)
    if _is_flag(own) or _is_flag(other):
        return 0
    return score + _OTHER_TOPIC * (a.topic not in _VAGUE_TOPICS and b.topic not in _VAGUE_TOPICS)


def _has_same_heading(own: Profile, other: Profile) -> bool:
    ours, theirs = ("".join(filter(str.isalnum, each.column.names[0].casefold())) for each in (own, other))
    return ours == theirs if ours else own.column.names == other.column.names


def _is_flag(profile: Profile) -> bool:
    """All columns of yes and no, or of 0 and 1, look alike."""
    words = profile.distinct_words
    return len(words) <= 2 and set(words.to_pylist()) <= {"0", "1", "y", "n", "yes", "no", "true", "false"}


def _may_have_parts(profile: Profile) -> bool:
    return profile.mean_words >= 1.5 and (profile.column.kind in WORDY_KINDS or profile.column.topic is Topic.PAGES)


def _with_parts(
    pairs: list[_Pair], whole: Profile, side: int, facing: list[Profile], shared: WordOverlaps
) -> list[_Pair]:
    """Gives the pairs anew, with several of the facing columns for `whole` if it is made of them."""
    ours, parts = next(((pair[side], pair[1 - side]) for pair in pairs if whole in pair[side]), ([whole], []))
    if len(ours) > 1:
        return pairs
    taken = {each for pair in pairs if _holds(pair, whole, side, shared) for each in pair[1 - side]}
    spare = [each for each in facing if each not in taken or each in parts]
    if len(spare) < 2:
        return pairs
    found = max(parts_of(whole, parts, spare, shared), parts_by_headings(whole, parts, spare), key=len)
    if len(found) < 2:
        return pairs
    others = [pair for pair in pairs if not set(found) & set(pair[1 - side])]
    return [*others, (found, [whole]) if side else ([whole], found)]


def _holds(pair: _Pair, whole: Profile, side: int, shared: WordOverlaps) -> bool:
    """Tells whether a pair keeps its facing column. A surname may have paired with a town for want of better."""
    (rival, *more), (facing, *others) = pair[side], pair[1 - side]
    if more or others or _has_same_heading(rival, facing) or facing.column.kind not in WORDY_KINDS:
        return True
    return shared[rival, facing] >= shared[whole, facing]
