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


def distinct_places(fingerprints: Array) -> Array:
    """Gives the place of each fingerprint's first occurrence."""
    return np.flatnonzero(first_equals(fingerprints) == np.arange(len(fingerprints)))


def first_equals(fingerprints: Array) -> Array:
    """Gives the place of the first fingerprint that equals each one.

    It sorts words that hold a fingerprint's leading bits and its place, which is several times as quick as hashing.
    """
    firsts, mask = np.arange(len(fingerprints)), (1 << len(fingerprints).bit_length()) - 1
    halves = np.ascontiguousarray(fingerprints).view([("high", "<i8"), ("low", "<i4")])
    words = np.sort(halves["high"] & ~mask | firsts)
    repeats = np.flatnonzero((words[1:] ^ words[:-1]) & ~mask == 0) + 1
    if len(repeats):
        leaders = np.maximum.accumulate(np.where(np.diff(repeats, prepend=-1) > 1, repeats - 1, 0))
        firsts[words[repeats] & mask] = words[leaders] & mask
        found = halves.take(firsts)
        unlike = np.flatnonzero((found["high"] != halves["high"]) | (found["low"] != halves["low"]))
        firsts[unlike] = unlike[first_equals(fingerprints[unlike])]  # they share only their leading bits
    return firsts
