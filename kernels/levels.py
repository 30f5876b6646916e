"""The types of pixels, and the arithmetic of all but uint8's, which has whole numbers of its own."""

from typing import Any, TypeAlias

import numpy as np

from .geometry import Array

DType: TypeAlias = np.dtype[Any]

UINT8, UINT16, FLOAT32, FLOAT64 = map(np.dtype, ("uint8", "uint16", "float32", "float64"))
PIXEL_TYPES = tuple(map(np.dtype, ("uint8", "int8", "uint16", "int16", "int32", "float16", "float32")))


def real_type(dtype: DType) -> DType:
    """The narrowest float that computes with this type and holds all its values."""
    return np.promote_types(dtype, FLOAT32)


def full_white(dtype: DType) -> int:
    """The level of white, and of opaque, where nothing else is stated."""
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def store(values: Array, dtype: DType) -> Array:
    """Convert real values. Integers round to nearest with ties to even, saturate, and take NaN as 0."""
    values = np.asarray(values)
    is_nan = np.isnan(values)
    if dtype.kind != "f":
        wide = values.astype(np.promote_types(values.dtype, real_type(dtype)), copy=False)
        return np.clip(np.rint(np.where(is_nan, 0, wide)), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(
            dtype
        )
    with np.errstate(over="ignore", invalid="ignore"):
        result = values.astype(dtype)
    result[is_nan] = np.nan  # processors differ in the bits of the NaN that they make
    return result


def is_missing(pixels: Array, nodata: float) -> Array:
    """Where there is no measurement: the value `nodata`, or NaN."""
    return np.asarray(np.isnan(pixels) | (pixels == np.float64(nodata)))


def beside(nodata: float, dtype: DType) -> float:
    """What a measurement is stored as if it would round to `nodata`."""
    if dtype.kind == "f":
        return float(np.nextafter(dtype.type(nodata), dtype.type(-1 if nodata > 0 else 1)))
    return nodata - 1 if nodata > 0 else nodata + 1
