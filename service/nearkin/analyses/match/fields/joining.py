"""Finds the columns that together hold what the other side has in one, as first and last hold a full name."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.kinds import WORDY_KINDS
from nearkin.analyses.match.fields.likeness import Profile, WordOverlaps, overlaps
from nearkin.analyses.match.fields.topics import Topic
from nearkin.analyses.match.values.texts import share
from nearkin.engine.matching.lists import Kind

_LEAST_OVERLAP, _LEAST_GAIN, _MOST_PARTS, _MOST_TRIED = 0.25, 1.02, 8, 16
_WORDS_TO_SPARE = 1.3
"""The parts may have this many times the words of the whole."""
_LEAST_MENTIONED, _LEAST_MENTION_OVERLAP = 0.5, 0.15


def parts_of(whole: Profile, parts: list[Profile], spare: list[Profile], shared: WordOverlaps) -> list[Profile]:
    """Adds spare columns, one at a time, for as long as that makes the words more like those of the whole."""
    likeliest = sorted(spare, key=lambda each: -shared[whole, each])[:_MOST_TRIED]
    spare = [each for each in spare if each in likeliest and shared[whole, each]]
    overlap = overlaps([whole.words], [_words(parts)]).round(9).item() if parts else 0.0
    while len(parts) < _MOST_PARTS:
        room = _WORDS_TO_SPARE * whole.mean_words - sum(part.mean_words for part in parts)
        trials = [[*parts, each] for each in spare if each not in parts and each.mean_words <= room]
        found = overlaps([whole.words], list(map(_words, trials)))[0].round(9)
        if found.max(initial=0) <= _LEAST_GAIN * overlap:
            break
        parts, overlap = trials[found.argmax()], found.max()
    # Any columns of small numbers have much in common with an address.
    if overlap < _LEAST_OVERLAP or not any(each.column.kind in WORDY_KINDS for each in parts):
        return []
    return sorted(parts, key=lambda part: _place(part, whole))


def parts_by_headings(whole: Profile, parts: list[Profile], spare: list[Profile]) -> list[Profile]:
    """Finds the two halves of a name or of a range of pages, even in lists that are too short to share words."""
    topic, columns = whole.column.topic, sorted(spare, key=lambda each: each.column.topic is Topic.SURNAME)
    if topic is Topic.PAGES:
        found = [each for each in columns if each.column.topic is topic]
    elif topic in (Topic.NAME, Topic.PERSON) and whole.mean_words < 4:
        halves = {each.column.topic: each for each in columns if each.column.topic in (Topic.GIVEN_NAME, Topic.SURNAME)}
        found = list(halves.values())
    else:
        found = []
    return found if len(found) == 2 and set(parts) <= set(found) else []


def mentioned_in(column: Profile, texts: list[Profile], shared: WordOverlaps) -> Profile | None:
    """Finds the longer text that usually has one of the column's values in it, as a title has a model number."""
    if column.column.kind not in (*WORDY_KINDS, Kind.CODE) or not column.with_letters:
        return None
    texts = [text for text in texts if shared[text, column] >= _LEAST_MENTION_OVERLAP]
    holders = [text for text in texts if text.column.kind in (Kind.NAME, Kind.TEXT) and _mentions(text, column)]
    return max(holders, key=lambda text: shared[text, column], default=None)


def _mentions(text: Profile, column: Profile) -> bool:
    words_per_value = share(np.asarray(pc.is_in(text.words, column.words))) * text.mean_words
    return text.mean_words > column.mean_words and words_per_value >= _LEAST_MENTIONED * column.mean_words


def _words(parts: list[Profile]) -> pa.Array:
    return pa.concat_arrays([part.words for part in parts])


def _place(part: Profile, whole: Profile) -> float:
    """Tells how far into the whole's values the part's words stand, so that "Doe, Jane" meets last+first."""
    starts = whole.word_lists.offsets.to_numpy()
    places = np.arange(len(whole.words)) - np.repeat(starts[:-1], np.diff(starts))
    own = places[np.asarray(pc.is_in(whole.words, part.words))]
    return float(own.mean()) if len(own) else np.inf
