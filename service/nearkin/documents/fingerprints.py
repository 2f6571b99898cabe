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
    high, low = halves["high"], halves["low"]  # numpy keeps the GIL while it works on records
    words = high & ~mask
    words |= firsts
    words.sort()
    repeats = np.flatnonzero((words[1:] ^ words[:-1]).view(np.uint64) <= mask) + 1
    if len(repeats):
        leaders = np.maximum.accumulate(np.where(np.diff(repeats, prepend=-1) > 1, repeats - 1, 0))
        later, first = words[repeats] & mask, words[leaders] & mask
        firsts[later] = first
        unlike = np.sort(later[(high[later] != high[first]) | (low[later] != low[first])])
        firsts[unlike] = unlike[first_equals(fingerprints[unlike])]  # they share only their leading bits
    return firsts


def as_binary(fingerprints: Array) -> pa.Array:
    content = pa.py_buffer(np.ascontiguousarray(fingerprints).view(np.uint8))
    return pa.Array.from_buffers(pa.binary(FINGERPRINT.itemsize), len(fingerprints), [None, content])
