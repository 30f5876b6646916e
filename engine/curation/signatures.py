"""What a picture is known by. All is in whole numbers, and so the same on every machine."""

from functools import cache

import numpy as np

from ...kernels.geometry import Array
from ..batch import mix

THUMBNAIL = 128
"""The side that the device resizes every input to."""
CELLS, COLOUR_CELLS = 16, 4
BITS, GRAIN_BITS = CELLS * CELLS // 2, 256
_GRAIN_CELLS = 64

SIGNATURE = np.dtype(
    [
        ("luma", np.uint8, (CELLS, CELLS)),
        ("colours", np.uint8, (COLOUR_CELLS, COLOUR_CELLS, 3)),
        ("hash", "<u8", BITS // 64),  # of its broad shapes
        ("grain", "<u8", GRAIN_BITS // 64),  # of its fine detail, which tells apart things of one shape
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
    signatures["grain"] = _grain(lumas)
    signatures["contrast"] = np.ptp(lumas, axis=(1, 2))
    return signatures


def hashed(lumas: Array) -> Array:
    """The signs of the cosine waves that a mirror leaves as they are."""
    waves = _COSINES @ lumas @ _COSINES[::2].T
    floor = 40.0 * np.ptp(lumas, axis=(1, 2))  # or noise would decide the waves that a smooth picture lacks
    return np.packbits(waves.reshape(-1, BITS) > floor[:, None], axis=1).view("<u8")


def are_mirrored(signatures: Array, first: int, second: int) -> bool:
    """Of two copies: whether one is the other's mirror image, and is not its own."""
    ours, theirs = signatures["luma"][[first, second]].astype(np.int64)
    return bool(4 * np.var(ours - theirs[:, ::-1]) < np.var(ours - theirs))


def _grain(lumas: Array) -> Array:
    """Random sums of its corners and specks. Their strength hardly counts, and straight edges have none."""
    step = THUMBNAIL // _GRAIN_CELLS
    rows = sum(lumas[:, start::step].astype(np.int16) for start in range(step))
    cells = sum(np.asarray(rows)[:, :, start::step] for start in range(step))
    corners = np.diff(np.diff(cells, axis=1), axis=2)
    corners = corners.clip(-6 * step**2, 6 * step**2) - corners.clip(-2 * step**2, 2 * step**2)
    unmirrored = (corners - corners[:, :, ::-1])[:, :, : _GRAIN_CELLS // 2]
    sums = unmirrored.reshape(-1, len(_signs())).astype(np.float32) @ _signs()
    return np.packbits(sums > 0, axis=1).view("<u8")


@cache
def _signs() -> Array:
    chances = mix(np.arange((_GRAIN_CELLS - 1) * _GRAIN_CELLS // 2 * GRAIN_BITS // 64, dtype=np.uint64), 0)
    return np.unpackbits(chances.astype("<u8").view(np.uint8)).reshape(-1, GRAIN_BITS) * np.float32(2) - 1


def _means(pictures: Array, cells: int) -> Array:
    count, side, _, channels = pictures.shape
    step = side // cells
    rows = pictures.reshape(count, cells, step, side * channels).sum(axis=2, dtype=np.uint16)
    sums = rows.reshape(count, cells, cells, step, channels).sum(axis=3, dtype=np.uint32)
    return np.asarray((sums + step * step // 2) // (step * step))
