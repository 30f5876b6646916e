"""8-bit 4:2:0 to RGB and back, which nearly every frame of every clip goes through.

swscale is either quick and a level too dark, or accurate and half as slow as the encoder. These loops are
both quick and accurate, in float32 with a fixed order. Chroma lies on the even columns and between the
rows, as in MPEG. kernels/cuda/yuv.cu gives the same bytes.
"""

from collections.abc import Sequence

import numpy as np

from ....kernels.cpu.jit import compiled, inlined
from ....kernels.geometry import Array


def weights(red: float, blue: float, is_full_range: bool) -> Array:
    """The matrix from RGB to Y, Cb and Cr, given the shares of red and blue in brightness."""
    luma = np.array([red, 1 - red - blue, blue])
    rows = np.stack([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    return rows if is_full_range else rows * [[219], [224], [224]] / 255


def decoding_weights(matrix: Array) -> Array:
    return (np.linalg.inv(matrix) / [1, 8, 8]).astype(np.float32)


def encoding_weights(matrix: Array) -> Array:
    return (matrix / [[1], [8], [8]]).astype(np.float32)


def to_rgb(planes: Sequence[Array], matrix: Array, black: int, out: Array) -> None:
    """Fill `out`, `[H, W, 3]`, from planes whose rows may be longer than the picture's."""
    height, width, _ = out.shape
    luma, blue, red = planes
    work = np.empty((3, width + 1), np.int16)
    _to_rgb(luma, blue, red, decoding_weights(matrix), black, out.reshape(height, -1), work)


def from_rgb(pixels: Array, matrix: Array, black: int, planes: Sequence[Array]) -> None:
    """Fill `planes`, whose rows may be longer than the picture's, from `[H, W, 3]` pixels."""
    height, width, _ = pixels.shape
    rows = np.ascontiguousarray(pixels).reshape(height, -1)
    luma, blue, red = planes
    work = (
        np.empty((2, 3, width), np.uint8),
        np.empty(width + 2, np.int16),
        np.empty((3, (width + 1) // 2), np.int16),
    )
    _from_rgb(rows, encoding_weights(matrix), black, luma, blue, red, *work)


@inlined
def _level(value: np.float32) -> np.uint8:
    return np.uint8(min(max(np.int32(value + np.float32(0.5)), np.int32(0)), np.int32(255)))


@inlined
def _widen(plane: Array, y: int, width: int, blend: Array, out: Array) -> None:
    """Chroma for each pixel of row `y`, centred on 0 and times 8."""
    near, far = plane[y // 2], plane[min(max(y // 2 + 2 * (y % 2) - 1, 0), len(plane) - 1)]
    half = (width + 1) // 2
    for x in range(half):
        blend[x] = 3 * near[x] + far[x] - 512
    blend[half] = blend[half - 1]
    for x in range(half):
        out[2 * x] = 2 * blend[x]
        out[2 * x + 1] = blend[x] + blend[x + 1]


@compiled
def _to_rgb(luma: Array, blue: Array, red: Array, matrix: Array, black: int, out: Array, work: Array) -> None:
    width = out.shape[1] // 3
    gain, r_cr, g_cb, g_cr, b_cb = matrix[0, 0], matrix[0, 2], matrix[1, 1], matrix[1, 2], matrix[2, 1]
    cb, cr = work[0], work[1]
    for y in range(len(out)):
        _widen(blue, y, width, work[2], cb)
        _widen(red, y, width, work[2], cr)
        levels, line = luma[y], out[y]
        for x in range(width):
            grey, u, v = gain * (np.float32(levels[x] - black)), np.float32(cb[x]), np.float32(cr[x])
            line[3 * x] = _level(grey + r_cr * v)
            line[3 * x + 1] = _level(grey + g_cb * u + g_cr * v)
            line[3 * x + 2] = _level(grey + b_cb * u)


@inlined
def _split(line: Array, planes: Array) -> None:
    """Part a row's channels. Shuffling bytes in a loop of its own is twice as quick as among floats."""
    red, green, blue = planes[0], planes[1], planes[2]
    for x in range(len(red)):
        red[x], green[x], blue[x] = line[3 * x], line[3 * x + 1], line[3 * x + 2]


@inlined
def _mix(planes: Array, shares: Array, offset: np.float32, out: Array) -> None:
    red, green, blue = planes[0], planes[1], planes[2]
    r, g, b = shares[0], shares[1], shares[2]
    for x in range(len(red)):
        out[x] = _level(r * np.float32(red[x]) + g * np.float32(green[x]) + b * np.float32(blue[x]) + offset)


@inlined
def _narrow(upper: Array, lower: Array, columns: Array, out: Array) -> None:
    """For every second column, the sum over two rows of it twice and its neighbours once."""
    width, inner = len(upper), columns[1:]
    for x in range(width):
        inner[x] = upper[x] + lower[x]
    columns[0], columns[width + 1] = columns[1], columns[width]
    for x in range(len(out)):
        out[x] = columns[2 * x] + 2 * columns[2 * x + 1] + columns[2 * x + 2]


@compiled
def _from_rgb(
    rows: Array,
    matrix: Array,
    black: int,
    luma: Array,
    blue: Array,
    red: Array,
    pair: Array,
    columns: Array,
    sums: Array,
) -> None:
    for y in range(0, len(rows), 2):
        for row in range(2):
            at = min(y + row, len(rows) - 1)
            _split(rows[at], pair[row])
            _mix(pair[row], matrix[0], np.float32(black), luma[at])
        for channel in range(3):
            _narrow(pair[0, channel], pair[1, channel], columns, sums[channel])
        _mix(sums, matrix[1], np.float32(128), blue[y // 2])
        _mix(sums, matrix[2], np.float32(128), red[y // 2])
