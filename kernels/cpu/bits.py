"""Codes of different lengths, one after another, from the lowest bit of each byte on."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..geometry import Array
from .jit import compiled

LONGEST = 14
"""Four such codes, and the bits left over from before, fit in a word."""
SPARE_BYTES = 8
"""The buffer needs so many past its last code, as it is written a word at a time."""


def append_codes(buffer: Array, bits: int, symbols: Array, codes: Array, lengths: Array) -> int:
    """Write each symbol's code after the first `bits` of the buffer. Returns the bits that it then holds."""
    words = as_strided(buffer[:8].view("<u8"), [len(buffer) - 7], [1])  # one begins at every byte
    end = np.array([bits], np.uint64)
    _append(symbols, codes.astype(np.uint64), lengths.astype(np.uint64), words, end)
    return int(end[0])


@compiled
def _append(symbols: Array, codes: Array, lengths: Array, words: Array, end: Array) -> None:
    one, three, seven = np.uint64(1), np.uint64(3), np.uint64(7)
    at, held = end[0] >> three, end[0] & seven
    word = words[at] & (one << held) - one
    fours = len(symbols) // 4
    for four in range(fours):
        for number in range(4):
            symbol = symbols[np.uint64(4 * four + number)]
            word |= codes[symbol] << held
            held += lengths[symbol]
        words[at] = word
        at += held >> three
        word >>= held & ~seven
        held &= seven
    for symbol in symbols[4 * fours :]:
        word |= codes[symbol] << held
        held += lengths[symbol]
    words[at] = word
    end[0] = (at << three) + held
