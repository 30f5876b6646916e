"""Compressing filtered pixels as a zlib stream, with the same bytes on every processor.

A photograph's have few repeats. Looking for them takes most of a compressor's time and saves a few
hundredths, so where a sample shows that, each byte only gets its Huffman code. All else goes to libdeflate,
whose bytes depend on its version alone.
"""

import heapq
from typing import Any

import numpy as np
from imagecodecs import deflate_encode
from zlib_ng import zlib_ng

from ...kernels.cpu.bits import LONGEST, SPARE_BYTES, append_codes
from ...kernels.geometry import Array

_LEVEL = 4
"""On text and drawings, it is as quick as level 1."""
_PIECES, _PIECE_BYTES = 16, 4096
_WORTH_SEARCHING = 1.05
"""Repeats are looked for if the sample is so much larger without them."""
_ZLIB_HEAD = b"\x78\x01"
_END_OF_BLOCK = 256


def deflated(data: Array) -> memoryview:
    """Of bytes in one dimension."""
    if len(data) > 2 * _PIECES * _PIECE_BYTES:
        pieces = data[: len(data) // _PIECES * _PIECES].reshape(_PIECES, -1)
        sample = pieces[:, pieces.shape[1] // 2 :][:, :_PIECE_BYTES].ravel()
        counts = np.bincount(sample, minlength=_END_OF_BLOCK + 1)
        lengths = _code_lengths(counts + 1)  # what the sample lacks needs a code too
        if counts @ lengths / 8 < _WORTH_SEARCHING * len(_searched(sample)):
            return _huffman_coded(data, lengths)
    return _searched(data)


def _searched(data: Any) -> memoryview:
    return memoryview(deflate_encode(data, _LEVEL))


def _huffman_coded(data: Array, lengths: Array) -> memoryview:
    stream, codes = np.empty(len(data) * LONGEST // 8 + 256 + SPARE_BYTES, np.uint8), _codes(lengths)
    stream[:2] = list(_ZLIB_HEAD)
    values, widths = np.transpose(_block_header(lengths))
    bits = append_codes(stream, 16, np.arange(len(values)), values, widths)
    bits = append_codes(stream, bits, data, codes, lengths)
    bits = append_codes(stream, bits, np.array([_END_OF_BLOCK]), codes, lengths)
    end = -(-bits // 8)
    stream[end : end + 4] = list(zlib_ng.adler32(data.data).to_bytes(4))
    return stream[: end + 4].data


def _block_header(lengths: Array) -> list[tuple[int, int]]:
    """The value and width of each field. Readers expect two codes for distances, even if none is used."""
    is_last, has_own_codes, counts = (1, 1), (2, 2), [(0, 5), (1, 5), (15, 4)]
    # The lengths are coded too: the three kinds of repeat not at all, and 0 to 15 in four bits each.
    of_lengths, nibbles = [(0, 3)] * 3 + [(4, 3)] * 16, _codes(np.full(16, 4)).tolist()
    return [is_last, has_own_codes, *counts, *of_lengths, *((nibbles[each], 4) for each in [*lengths, 1, 1])]


def _code_lengths(counts: Array) -> Array:
    """Huffman's. Where they would be too long, the counts are evened out."""
    trees = [(count, symbol) for symbol, count in enumerate(counts.tolist())]
    heapq.heapify(trees)
    joined = []
    for node in range(len(counts), 2 * len(counts) - 1):
        (first_count, first), (second_count, second) = heapq.heappop(trees), heapq.heappop(trees)
        heapq.heappush(trees, (first_count + second_count, node))
        joined.append((node, first, second))
    depths = [0] * (2 * len(counts) - 1)
    for node, first, second in reversed(joined):
        depths[first] = depths[second] = depths[node] + 1
    return np.array(depths[: len(counts)]) if max(depths) <= LONGEST else _code_lengths(counts // 4 + 1)


def _codes(lengths: Array) -> Array:
    """The canonical ones, with their first bit lowest."""
    order = np.argsort(lengths, kind="stable")
    spans, starts = 1 << (LONGEST - lengths[order]), np.empty_like(lengths)
    starts[order] = np.cumsum(spans) - spans
    places = np.arange(LONGEST)
    return np.asarray((starts[:, None] >> places & 1) @ (1 << places[::-1]))
