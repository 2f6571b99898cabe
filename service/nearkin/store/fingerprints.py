"""Gives each id 96 bits that stand for it: SipHash-1-3 (Aumasson and Bernstein, 2012), a column at a time.

Among a billion ids, the chance that any two share a fingerprint is below one in 10^11. Fingerprints are stored, so
this function is part of the store's format.
"""

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array

FINGERPRINT = np.dtype("V12")
_BLOCK_ROWS = 16_384
"""The state of so many ids stays in the processor's cache."""
_KEY = np.frombuffer(bytes(range(16)), "<u8")
_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8") ^ np.tile(_KEY, 2) ^ np.array([0, 0xEE, 0, 0], "u8")
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_SHIFTS = {bits: (np.array(bits, np.uint64), np.array(64 - bits, np.uint64)) for bits in (13, 16, 17, 21, 32)}


def fingerprints_of(keys: pa.Array) -> Array:
    """Takes ids as plain strings."""
    prints = np.empty(len(keys), FINGERPRINT)
    for start in range(0, len(keys), _BLOCK_ROWS):
        block = keys[start : start + _BLOCK_ROWS].cast(pa.large_string())
        _, offsets, characters = block.buffers()
        edges = np.frombuffer(offsets, np.int64, len(block) + 1, 8 * block.offset)
        padded = characters[edges[0] : edges[-1]].to_pybytes() + bytes(8)
        prints[start : start + _BLOCK_ROWS] = _sip_hash(padded, edges - edges[0])
    return prints


def _sip_hash(padded: bytes, edges: Array) -> Array:
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    starts, lengths = edges[:-1], edges[1:] - edges[:-1]
    state = np.repeat(_START[:, None], len(starts), 1)
    rows = np.arange(len(starts))
    for done in range(0, int(lengths.max()) - 7, 8):
        rows = rows[lengths[rows] >= done + 8]
        state[:, rows] = _absorbed(state.take(rows, 1), word_at[starts[rows] + done])
    rest = word_at[starts + (lengths & ~7)] & _FIRST_BYTES[lengths & 7]
    v0, v1, v2, v3 = _absorbed(state, rest | (lengths.view(np.uint64) << np.uint64(56)))

    digests = np.empty((len(starts), 2), "<u8")
    for half, (lane, flag) in enumerate([(v2, 0xEE), (v1, 0xDD)]):
        lane ^= np.uint64(flag)
        for _ in range(3):
            _round(v0, v1, v2, v3)
        digests[:, half] = v0 ^ v1 ^ v2 ^ v3
    return np.ndarray(len(starts), FINGERPRINT, digests, strides=(16,))


def _absorbed(state: Array, words: Array) -> Array:
    state[3] ^= words
    _round(*state)
    state[0] ^= words
    return state


def _round(v0: Array, v1: Array, v2: Array, v3: Array) -> None:
    """Does one SipRound, in place."""
    for total, added, bits in ((v0, v1, 13), (v2, v3, 16), (v2, v1, 17), (v0, v3, 21)):
        total += added
        _rotate(added, bits)
        added ^= total
        if added is v1:
            _rotate(total, 32)


def _rotate(lane: Array, bits: int) -> None:
    left, right = _SHIFTS[bits]
    high = lane >> right
    lane <<= left
    lane |= high
