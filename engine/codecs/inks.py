"""CMYK as RGB. No output holds inks, so this is done as a file is read."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from ...kernels.geometry import Array

CMYK_CONVERTED = "CMYK converted to RGB"
_BLOCK = 1 << 15
"""Pixels converted at a time, so that wide intermediate values stay in the cache."""


def inks_to_rgb(inks: Array, icc: bytes | None) -> Array:
    """uint8 or uint16 `[..., 4]`, where 0 is no ink, as sRGB of that type, through a sound profile."""
    flat = np.ascontiguousarray(inks).reshape(-1, 4)
    rgb = np.empty((len(flat), 3), inks.dtype)
    transform = _transform(icc) if icc and icc[16:20] == b"CMYK" else None
    if icc and transform and inks.dtype == np.uint16:
        from imagecodecs import cms_profile, cms_transform

        rgb = cms_transform(
            flat[None], icc, cms_profile("srgb"), colorspace="cmyk", outcolorspace="rgb", intent=0
        )
    else:
        for start in range(0, len(flat), _BLOCK):
            block, target = flat[start : start + _BLOCK], rgb[start : start + _BLOCK]
            if transform:
                target[:] = _transformed(block, transform)
            else:
                _multiply(~block, target)
    return rgb.reshape(*inks.shape[:-1], 3)


def _multiply(paper: Array, rgb: Array) -> None:
    """Each ink leaves a share of its primary, and black a share of all three."""
    white = np.iinfo(rgb.dtype).max
    black = paper[:, 3].astype(f"u{2 * rgb.itemsize}")
    for channel in range(3):
        rgb[:, channel] = (black * paper[:, channel] + white // 2) // white


def _transformed(inks: Array, transform: Any) -> Array:
    from PIL import Image

    row = Image.frombuffer("CMYK", (len(inks), 1), inks, "raw", "CMYK", 0, 1)
    return np.asarray(transform.apply(row)).reshape(-1, 3)


@lru_cache(maxsize=8)
def _transform(icc: bytes) -> Any:
    """Of uint8. It takes longer to make than a small picture takes to convert."""
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError):
        return ImageCms.buildTransform(io.BytesIO(icc), ImageCms.createProfile("sRGB"), "CMYK", "RGB")
    return None
