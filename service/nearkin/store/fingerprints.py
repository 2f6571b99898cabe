"""Gives each id 96 bits that stand for it: the first of its SipHash.

Among a billion ids, the chance that any two share a fingerprint is below one in 10^11. Fingerprints are stored, so
this function is part of the store's format.
"""

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.siphash import sip_hashes
from nearkin.engine.text.strings import Strings

FINGERPRINT = np.dtype("V12")


def fingerprints_of(keys: pa.Array) -> Array:
    """Takes ids as plain strings."""
    digests = sip_hashes(Strings.of(keys.cast(pa.large_string())).piece())
    return np.ndarray(len(keys), FINGERPRINT, digests, strides=(16,)).copy()
