"""SipHash-1-3 with 128 bits of output (Aumasson and Bernstein, 2012), under the key 0, 1, ..., 15."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import load_word
from nearkin.engine.text.strings import Strings

_KEY = np.frombuffer(bytes(range(16)), "<u8")
_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8") ^ np.tile(_KEY, 2) ^ np.array([0, 0xEE, 0, 0], "u8")

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


def sip_hashes(strings: Strings) -> Array:
    """Gives two uint64 for each of some padded strings."""
    digests = np.empty((strings.size, 2), np.uint64)
    _hash(strings, digests)
    return digests


@inlined
def _rotated(word: np.uint64, bits: int) -> np.uint64:
    return word << np.uint64(bits) | word >> np.uint64(64 - bits)


@inlined
def _round(state: State) -> State:
    v0, v1, v2, v3 = state
    v0, v2 = v0 + v1, v2 + v3
    v1, v3 = _rotated(v1, 13) ^ v0, _rotated(v3, 16) ^ v2
    v0, v2 = _rotated(v0, 32) + v3, v2 + v1
    return v0, _rotated(v1, 17) ^ v2, _rotated(v2, 32), _rotated(v3, 21) ^ v0


@inlined
def _absorbed(state: State, word: np.uint64) -> State:
    v0, v1, v2, v3 = _round((state[0], state[1], state[2], state[3] ^ word))
    return v0 ^ word, v1, v2, v3


@kernel
def _hash(strings: Strings, digests: Array) -> None:
    for row in range(len(digests)):
        start, stop = strings.offsets[row], strings.offsets[row + 1]
        state, rest = (_START[0], _START[1], _START[2], _START[3]), (stop - start) % 8
        for at in range(start, stop - rest, 8):
            state = _absorbed(state, load_word(strings.data, at))
        last = load_word(strings.data, stop - rest) & (np.uint64(1) << np.uint64(8 * rest)) - np.uint64(1)
        v0, v1, v2, v3 = _absorbed(state, last | np.uint64(stop - start) << np.uint64(56))
        v0, v1, v2, v3 = _round(_round(_round((v0, v1, v2 ^ np.uint64(0xEE), v3))))
        digests[row, 0] = v0 ^ v1 ^ v2 ^ v3
        v0, v1, v2, v3 = _round(_round(_round((v0, v1 ^ np.uint64(0xDD), v2, v3))))
        digests[row, 1] = v0 ^ v1 ^ v2 ^ v3
