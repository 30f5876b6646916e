"""Colours that a file states by the code points of ITU-T H.273, as in PNG's cICP and AVIF's nclx."""

import struct
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from .hdr import HLG, PQ, Hdr
from .icc import differs_from_srgb
from .picture import Picture
from .primaries import BT709, CHROMATICITIES, D50, adaptation, colorants

_UNSPECIFIED, _SRGB = 2, 13
_AS_SRGB = 1, _UNSPECIFIED, 6, 7, 11, _SRGB, 14, 15
"""Viewers show the curves of cameras as they do sRGB's."""
_SRGB_CURVE = 2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}


def with_code_points(
    picture: Picture[Any],
    primaries: int,
    transfer: int,
    peak: float | None = None,
    *,
    overrides: bool = False,
) -> Picture[Any]:
    """With what they say as its `hdr` or its profile. Only if they `override` it does a profile give way."""
    if transfer in (PQ, HLG):
        return replace(picture, hdr=Hdr(transfer, primaries, peak), icc=None)
    primaries = BT709 if primaries == _UNSPECIFIED else primaries
    is_known = primaries in CHROMATICITIES and (transfer in _AS_SRGB or transfer in _GAMMAS)
    if not is_known or (picture.icc and not overrides):
        return picture
    is_grey = picture.pixels.shape[-1] < 3
    if transfer in _GAMMAS or (primaries != BT709 and not is_grey):
        return replace(picture, icc=_profile(primaries, transfer if transfer in _GAMMAS else _SRGB, is_grey))
    return replace(picture, icc=None) if picture.icc and differs_from_srgb(picture.icc) else picture


def stated_peak(light_level: bytes | memoryview, mastering: bytes | memoryview, unit: float) -> float | None:
    """In nits: a MaxCLL in that unit, or else the peak in a mastering display's box. Either may be empty."""
    return int.from_bytes(light_level) * unit or int.from_bytes(mastering[16:20]) / 10_000 or None


def full_range(levels: Array, black: float, white: float, dtype: Any = np.uint16) -> Array:
    top = np.iinfo(dtype).max
    spread = (levels.astype(np.float32) - black) * np.float32(top / (white - black))
    return np.asarray(np.rint(spread, out=spread).clip(0, top, out=spread), dtype)


@cache
def _profile(primaries: int, transfer: int, is_grey: bool) -> bytes:
    """Of ICC version 4. Little CMS would write the time into it, and so into every output."""
    kind, parameters = (0, [_GAMMAS[transfer]]) if transfer in _GAMMAS else (3, list(_SRGB_CURVE))
    curve = struct.pack(">4s4xH2x", b"para", kind) + _fixed(parameters)
    tags = {
        b"desc": _text(f"H.273 primaries {primaries}, transfer {transfer}"),
        b"cprt": _text("No copyright"),
        b"wtpt": b"XYZ \0\0\0\0" + _fixed(D50),
        b"chad": b"sf32\0\0\0\0" + _fixed(adaptation(primaries)),
    }
    if is_grey:
        tags[b"kTRC"] = curve
    else:
        for letter, xyz in zip((b"r", b"g", b"b"), colorants(primaries).T, strict=True):
            tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + _fixed(xyz), letter + b"TRC": curve}
    index, body, start = len(tags).to_bytes(4), b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        index += struct.pack(">4sII", name, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    space, date = b"GRAY" if is_grey else b"RGB ", (2000, 1, 1)
    head = struct.pack(
        ">I4xI4s4s4s3H6x4s28x", start + len(body), 0x04300000, b"mntr", space, b"XYZ ", *date, b"acsp"
    )
    return (head + _fixed(D50)).ljust(128, b"\0") + index + body


def _fixed(values: Any) -> bytes:
    return bytes(np.rint(np.multiply(values, 65536)).astype(">i4").tobytes())


def _text(text: str) -> bytes:
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", 2 * len(text), 28) + text.encode("utf-16-be")
