"""Correlations as matrix products, for the tensor cores.

A row of 16 results is the row's pixels times a band matrix, each of whose columns holds the weights one
place lower. Between the weights lie zeros for the other channels. The tensor cores multiply bytes into
32-bit sums, so weights are split into signed bytes, and the sums are exact.
"""

import numpy as np

from ...cuda.runtime import round_up
from ...geometry import Array

SIDE = 16

# A lane is one of a warp's 32 threads. A product gives it two columns, so the columns of two products are
# shuffled to leave it with four neighbouring results:
#
#                 first product            second product
#     lane % 4    0    1    2    3         0    1    2      3
#     result      0 1  4 5  8 9  12 13     2 3  6 7  10 11  14 15
_INTERLEAVED = np.arange(SIDE).reshape(4, 2, 2).transpose(1, 0, 2).reshape(-1)


def signed_bytes(weights: Array) -> Array:
    """The digits of `weights` to the base 256, from -128 to 127, the lowest first."""
    rest = weights.astype(np.int64)
    digits: list[Array] = []
    while not digits or rest.any():
        digits.append(rest.astype(np.int8))
        rest = (rest - digits[-1]) >> 8
    return np.stack(digits)


def band_length(taps: int, spacing: int, multiple: int) -> int:
    return int(round_up(SIDE + (taps - 1) * spacing, multiple))


def dense_bands(weights: Array, channels: int) -> Array:
    """For dense.cu: `[byte, pair of rows, chunk, lane, half, row, 4]`."""
    rows = signed_bytes(weights.reshape(-1, weights.shape[-1]))
    bands = _bands(rows, channels, 16)[:, :, _INTERLEAVED]
    if rows.shape[1] % 2:  # the last row's partner is itself, one chunk further on
        further = np.pad(bands[:, -1:, :, SIDE:], [(0, 0)] * 3 + [(0, SIDE)])
        bands = np.concatenate([bands, further], axis=1)
    # Split into: byte, pair, row, half, lane // 4, chunk, lane % 4, term.
    split = bands.reshape(len(rows), bands.shape[1] // 2, 2, 2, 8, -1, 4, 4)
    return split.transpose(0, 1, 5, 4, 6, 3, 2, 7)


def separable_bands(along_x: Array, along_y: Array, channels: int) -> Array:
    """For separable.cu: each axis as `[byte, product, lane, 16]`, one after the other."""
    across = _bands(signed_bytes(along_x.reshape(-1)), channels, 32)[:, _INTERLEAVED]
    down = _bands(signed_bytes(along_y.reshape(-1)), 1, 32)
    # The products along x leave each 16 rows in the interleaved order too.
    down = down.reshape(len(down), SIDE, -1, SIDE)[..., np.argsort(_INTERLEAVED)]
    # Split into: byte, row // 8, lane // 4, product, term // 16, lane % 4, term % 4.
    splits = (bands.reshape(len(bands), 2, 8, -1, 2, 4, 4) for bands in (across, down))
    return np.concatenate([split.transpose(0, 3, 2, 5, 4, 1, 6).reshape(-1) for split in splits])


def _bands(lines: Array, spacing: int, multiple: int) -> Array:
    """For each line of weights, `[result, term]`: what each of the terms adds to each of 16 results."""
    taps = lines.shape[-1]
    bands = np.zeros((*lines.shape[:-1], SIDE, band_length(taps, spacing, multiple)), np.int8)
    results = np.arange(SIDE)[:, None]
    bands[..., results, results + spacing * np.arange(taps)] = lines[..., None, :]
    return bands
