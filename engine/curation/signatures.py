"""What a picture is known by. All is in whole numbers, and so the same on every machine."""

import numpy as np

from ...kernels.geometry import Array

THUMBNAIL = 128
"""The side that the device resizes every input to."""
CELLS, COLOUR_CELLS = 16, 4
BITS = CELLS * CELLS // 2

SIGNATURE = np.dtype(
    [
        ("luma", np.uint8, (CELLS, CELLS)),
        ("colours", np.uint8, (COLOUR_CELLS, COLOUR_CELLS, 3)),
        ("hash", "<u8", BITS // 64),
        ("contrast", np.uint8),  # from the thumbnail's darkest luma to its brightest
    ]
)

_COSINES = np.rint(32 * np.cos(np.outer(np.arange(CELLS), np.arange(CELLS) + 0.5) * np.pi / CELLS))
FREQUENCIES = np.hypot(*np.ogrid[:CELLS, :CELLS:2]).ravel()
"""Of the wave behind each bit of a hash."""


def luma_of(pixels: Array) -> Array:
    """Of uint8 RGB."""
    total = pixels[..., 0] * np.uint16(77)
    total += pixels[..., 1] * np.uint16(150)
    total += pixels[..., 2] * np.uint16(29)
    return np.asarray((total + 128) >> 8, np.uint8)


def sign(thumbnails: Array, lumas: Array) -> Array:
    """A SIGNATURE for each of `[N, H, W, 3]` thumbnails, which have those lumas."""
    signatures = np.zeros(len(thumbnails), SIGNATURE)
    signatures["luma"] = _means(lumas[..., None], CELLS)[..., 0]
    signatures["colours"] = _means(thumbnails, COLOUR_CELLS)
    signatures["hash"] = hashed(signatures["luma"])
    signatures["contrast"] = np.ptp(lumas, axis=(1, 2))
    return signatures


def hashed(lumas: Array) -> Array:
    """The signs of the cosine waves that a mirror leaves as they are."""
    waves = _COSINES @ lumas @ _COSINES[::2].T
    floor = 40.0 * np.ptp(lumas, axis=(1, 2))  # or noise would decide the waves that a smooth picture lacks
    return np.packbits(waves.reshape(-1, BITS) > floor[:, None], axis=1).view("<u8")


def _means(pictures: Array, cells: int) -> Array:
    count, side, _, channels = pictures.shape
    step = side // cells
    rows = pictures.reshape(count, cells, step, side * channels).sum(axis=2, dtype=np.uint16)
    sums = rows.reshape(count, cells, cells, step, channels).sum(axis=3, dtype=np.uint32)
    return np.asarray((sums + step * step // 2) // (step * step))
