"""Clips whose levels mean other colours than sRGB's: PQ, HLG and wide gamuts."""

import struct
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type as SideData

from ....kernels.geometry import Array
from ....kernels.ops import ColorTable
from ..color_tables import Levels, additive_table, recolored, srgb_light
from ..hdr import HLG, PQ, tone_table
from ..primaries import BT2020, to_srgb

_WIDE_GAMUTS = (BT2020, 11, 12)
"""With P3, as cinemas and as displays have it."""
_LIGHT_LEVEL = struct.Struct("I")
"""The brightest pixel's nits, in FFmpeg's AVContentLightMetadata."""
_MASTERING = struct.Struct("72x2i")
"""The display's greatest nits as a fraction, in its AVMasteringDisplayMetadata."""


class Tones(NamedTuple):
    transfer: int
    primaries: int
    peak: float | None

    @classmethod
    def to_convert(cls, frame: VideoFrame, keeps_gamut: bool) -> Self | None:
        """None if the frame's levels can stay. Those of HDR cannot, as no output has its tags and depth."""
        tones = cls(frame.color_trc, frame.color_primaries, _peak(frame))
        return tones if tones.is_hdr or (tones.primaries in _WIDE_GAMUTS and not keeps_gamut) else None

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    def in_srgb(self, pixels: Array) -> Array:
        """As uint8, from uint8 or uint16."""
        if self.is_hdr:
            return recolored(pixels, tone_table(*self, pixels.dtype))
        return recolored(pixels, _gamut_table(self.primaries, pixels.dtype))


def _peak(frame: VideoFrame) -> float | None:
    """Encoders write 0 for what they do not know."""
    if level := frame.side_data.get(SideData.CONTENT_LIGHT_LEVEL):
        (nits,) = _LIGHT_LEVEL.unpack_from(bytes(level))
        if nits:
            return float(nits)
    if display := frame.side_data.get(SideData.MASTERING_DISPLAY_METADATA):
        numerator, denominator = _MASTERING.unpack_from(bytes(display))
        if numerator and denominator:
            return float(numerator / denominator)
    return None


@lru_cache(maxsize=8)
def _gamut_table(primaries: int, given: np.dtype[Any]) -> ColorTable:
    """The curve is taken for sRGB's, as that of any other clip is, so greys stay as they are."""
    light = srgb_light(Levels.of(given).signals())
    return additive_table(light[:, None] * to_srgb(primaries).T[:, None], Levels.of(np.uint8))
