"""Finds the columns that together hold what the other side has in one, as first and last hold a full name."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.likeness import Content, overlaps
from nearkin.analyses.match.fields.topics import Topic

_LEAST_OVERLAP, _LEAST_GAIN, _MOST_PARTS = 0.25, 1.02, 8
_WORDS_TO_SPARE = 1.3
"""The parts may have this many times the words of the whole."""


def parts_of(whole: Content, parts: list[Content], spare: list[Content]) -> list[Content]:
    """Adds spare columns, one at a time, for as long as that makes the words more like those of the whole."""
    overlap = word_overlap(whole, parts) if parts else 0.0
    while len(parts) < _MOST_PARTS:
        room = _WORDS_TO_SPARE * whole.mean_words - sum(part.mean_words for part in parts)
        trials = [[*parts, each] for each in spare if each not in parts and each.mean_words <= room]
        found = overlaps([whole.words], list(map(_words, trials)))[0].round(9)
        if found.max(initial=0) <= _LEAST_GAIN * overlap:
            break
        parts, overlap = trials[found.argmax()], found.max()
    return sorted(parts, key=lambda part: _place(part, whole)) if overlap >= _LEAST_OVERLAP else []


def parts_of_name(whole: Content, parts: list[Content], spare: list[Content]) -> list[Content]:
    """Goes by the headings, for lists that are too short to have many names in common."""
    by_topic = {each.column.topic: each for each in reversed(parts + spare)}
    found = [by_topic[topic] for topic in (Topic.GIVEN_NAME, Topic.SURNAME) if topic in by_topic]
    is_full_name = whole.column.topic in (Topic.NAME, Topic.PERSON) and 1.5 < whole.mean_words < 4
    return found if is_full_name and len(found) == 2 and set(parts) <= set(found) else []


def word_overlap(whole: Content, parts: list[Content]) -> float:
    return float(overlaps([whole.words], [_words(parts)]).round(9).item())


def _words(parts: list[Content]) -> pa.Array:
    return pa.concat_arrays([part.words for part in parts])


def _place(part: Content, whole: Content) -> float:
    """Tells how far into the whole's values the part's words stand, so that "Doe, Jane" meets last+first."""
    starts = whole.word_lists.offsets.to_numpy()
    places = np.arange(len(whole.words)) - np.repeat(starts[:-1], np.diff(starts))
    own = places[np.asarray(pc.is_in(whole.words, part.words))]
    return float(own.mean()) if len(own) else np.inf
