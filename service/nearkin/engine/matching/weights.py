"""Says how much each word tells about a record: its idf."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.text.strings import Strings

MINOR_WEIGHT = 0.3
_EXTRA_ROWS = 20
_MINOR = """and the of et und mr mrs ms dr ab ag bv co company corp corporation gmbh inc incorporated kg limited llc llp
    lp ltd nv oy plc pte pty sa sarl spa srl"""
_MINOR_WORDS = pa.array(_MINOR.split(), pa.large_string())
"""People add and drop these freely. In a long list they are common and weigh little, but a short one cannot tell."""


class Weights(NamedTuple):
    terms: Array  # float32: negative for a minor word, which has its weight only where it is a whole value
    highest: float

    @classmethod
    def of(cls, terms: Strings, frequencies: Array, rows: int) -> "Weights":
        """A word that two records share is in at least two, so none counts as rarer than that."""
        weights = idf(np.maximum(frequencies, 2), rows).astype(np.float32)
        weights[np.asarray(pc.is_in(terms.arrow(), _MINOR_WORDS))] *= -1
        return cls(weights, math.log(rows + _EXTRA_ROWS))


def idf(frequencies: Array, rows: int) -> Array:
    """A short list counts as a little longer than it is, or a word that all of its records have would weigh nothing."""
    return np.asarray(np.log((rows + _EXTRA_ROWS) / (frequencies + 0.5)))
