"""Telling a mask from a picture by what its file holds."""

import re
import struct
from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array
from ..codecs.containers import PNG_SIGNATURE
from ..codecs.formats import NPY, PNG, format_of
from ..errors import Outage, PixmillError
from ..sources import Source
from .base import read_file

_FEW_VALUES, _SOME_VALUES, _MOST_VALUES = 8, 32, 2048
_MOST_ROWS = 128
_SMALL_FILE = 16 << 10
_DISTANCES = re.compile("depth|disparity", re.IGNORECASE)


class Look(NamedTuple):
    size: frozenset[int]
    """Its sides, whichever way it is turned."""
    is_plain: bool
    """One number for each pixel, perhaps with a palette."""
    is_blank: bool
    is_mask: bool


def look_at(source: Source, name: str, is_called_mask: bool, max_pixels: int) -> Look | None:
    """None for a damaged file. Less is asked of one that is called a mask."""
    from .mask_files import decode_mask

    try:
        data = read_file(source, name)
    except PixmillError as error:
        if is_called_mask and isinstance(error, Outage):
            raise
        return None
    if not is_called_mask and (sides := _dense_png(data)):
        return Look(frozenset(sides), data[25] in (0, 3), False, False)
    try:
        values, _ = decode_mask(data, format_of(name) or PNG, max_pixels)
        plane = _plane(values, is_array=format_of(name) == NPY)
        rows = _some_rows(plane)
        numbers = _numbers(rows)
    except Exception:  # damaged files raise almost anything inside the codecs
        return None
    count = len(np.unique(numbers))
    if plane.dtype.itemsize == 1:
        is_mask = count <= _FEW_VALUES or (count <= _MOST_VALUES and _has_regions(numbers, count))
    else:
        is_mask = (is_called_mask or not _DISTANCES.search(name)) and _has_instances(plane)
    if is_called_mask:
        is_mask = is_mask or count <= _SOME_VALUES or _is_black_and_white(rows)
    return Look(frozenset(plane.shape[:2]), plane.shape[2] == 1, count == 1, is_mask)


def _dense_png(data: bytes) -> tuple[int, ...] | None:
    """The sides of a PNG file that is compressed, and too little for a mask. This spares decoding it."""
    if len(data) < _SMALL_FILE or not data.startswith(PNG_SIGNATURE):
        return None
    width, height, bits, kind = struct.unpack_from(">IIBB", data, 16)
    stored = width * height * {2: 3, 4: 2, 6: 4}.get(kind, 1) * bits / 8
    return (width, height) if width * height / 2 < len(data) < stored else None


def _plane(values: Array, is_array: bool) -> Array:
    """`[H, W, C]`, from the middle of a volume."""
    if values.ndim == 4 or not is_array or (values.ndim == 3 and values.shape[2] > 4):
        values = values[len(values) // 2]
    plane = values.reshape(*values.shape[:2], -1)
    return plane[..., :3] if plane.shape[2] == 4 else plane


def _some_rows(plane: Array) -> Array:
    return plane[:: len(plane) // _MOST_ROWS + 1]


def _numbers(rows: Array) -> Array:
    """One for each pixel. Deep levels go by their rank, as a sensor may use only every so many."""
    if rows.dtype.itemsize == 1 and rows.shape[2] <= 3:
        return np.asarray(rows.astype(np.float64) @ 65536.0 ** np.arange(rows.shape[2]))
    ranks = np.zeros(rows.shape[:2], np.int64)
    for band in np.moveaxis(rows, 2, 0)[::-1]:
        levels, places = np.unique(band, return_inverse=True)
        _, places = np.unique(ranks * len(levels) + places.reshape(ranks.shape), return_inverse=True)
        ranks = places.reshape(ranks.shape)
    return ranks


def _has_instances(plane: Array) -> bool:
    """Whether deep values number regions, of which there may be thousands. Measurements may be few too.

    Regions that are numbered along the rows rise by one that way, so the columns are looked at as well.
    """
    if plane.dtype.kind == "f" and (np.nan_to_num(_some_rows(plane)) % 1).any():
        return False
    for lines in (plane, plane.swapaxes(0, 1)):
        numbers = _numbers(_some_rows(lines))
        count = int(numbers.max()) + 1
        if count <= 2 or _has_regions(numbers, count, small_step=2):
            return True
    return False


def _has_regions(numbers: Array, count: int, small_step: int = 1) -> bool:
    """Values come in runs. So they do in a smooth picture, but there they step by one level."""
    steps = np.diff(numbers.ravel())
    edges = np.flatnonzero(steps)
    if np.median(np.diff(edges)) < 3:
        return False
    return count <= _SOME_VALUES or bool(np.mean(abs(steps[edges]) <= small_step) < 0.5)


def _is_black_and_white(rows: Array) -> bool:
    """With soft edges, or saved as JPEG."""
    is_grey = np.ptp(rows.astype(np.float64), axis=2).max() <= 8
    return bool(rows.dtype == np.uint8 and is_grey and np.mean((rows <= 16) | (rows >= 239)) >= 0.9)
