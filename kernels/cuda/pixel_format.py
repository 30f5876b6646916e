"""A `PixelFormat` and its records, as kernels take them."""

import numpy as np

from ..geometry import Array
from ..pixel_format import PixelFormat
from .work import C_TYPES


def c_type(format: PixelFormat) -> str:
    """The `PixelFormat` of pixel_format.cuh with which its records begin."""
    flags = ", ".join(str(int(flag)) for flag in (format.has_alpha, format.is_rgb, format.has_missing_level))
    return (
        f"PixelFormat<{C_TYPES[format.dtype.name]}, {C_TYPES[format.real.name]}, {format.channels}, {flags}>"
    )


def as_bytes(records: Array) -> Array:
    """A row for each. NumPy copies records field by field, and bytes at once."""
    return records.view(np.uint8).reshape(len(records), records.itemsize)
