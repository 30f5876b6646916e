"""Samples of a type that no step takes, as one that they all do."""

import math
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError

_HELD = {"bool": "uint8", "uint32": "int32", "int64": "int32", "uint64": "int32", "float64": "float32"}


def held_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(_HELD.get(dtype.name, dtype.name))


def narrowing_notes(dtype: np.dtype[Any]) -> list[str]:
    return ["float64 read as float32"] if dtype.name == "float64" else []


def held_nodata(nodata: float, dtype: np.dtype[Any]) -> float:
    """It is often the end of the wide type's range, which the narrow one does not reach."""
    held = held_type(dtype)
    if held.kind == "f":
        return (
            float(held.type(nodata))
            if abs(nodata) <= float(np.finfo(held).max) or held == dtype
            else math.nan
        )
    limits = np.iinfo(held)
    return nodata if limits.min <= nodata <= limits.max else limits.min


def narrowed(samples: Array, nodata: float | None = None) -> Array:
    dtype = held_type(samples.dtype)
    if dtype == samples.dtype:
        return samples
    with np.errstate(all="ignore"):
        result = samples.astype(dtype)
    is_lost = np.isinf(result) & np.isfinite(samples) if dtype.kind == "f" else result != samples
    if nodata is not None:
        is_missing = samples == nodata
        result[is_missing], is_lost[is_missing] = held_nodata(nodata, samples.dtype), False
    if is_lost.any():
        raise PixmillError(
            f"its {samples.dtype.name} samples reach {samples[is_lost][0]:g}, "
            f"which {dtype} cannot hold; scale them down"
        )
    return result
