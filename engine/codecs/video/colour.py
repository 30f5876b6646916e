"""Decoded frames to upright RGB by their tags, and RGB to frames with tags that match."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type as SideData
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from ....kernels.geometry import Array
from ....kernels.levels import UINT8, DType
from ....kernels.ops import Mixing
from ..picture import ReadOptions
from . import packed, yuv
from .tones import Tones

# Matrices by their codes in ITU-T H.273.
BT709, UNSPECIFIED, BT470BG, BT601, BT2020 = 1, 2, 5, 6, 9
_MATRICES = {
    BT709: (Colorspace.ITU709, 0.2126, 0.0722),
    BT470BG: (Colorspace.ITU601, 0.299, 0.114),
    BT601: (Colorspace.ITU601, 0.299, 0.114),
    4: (Colorspace.FCC, 0.30, 0.11),
    7: (Colorspace.SMPTE240M, 0.212, 0.087),
    BT2020: (Colorspace.BT2020, 0.2627, 0.0593),
    10: (Colorspace.BT2020, 0.2627, 0.0593),
}
"""swscale's name for each, and the shares of red and blue in brightness."""

_ACCURATE = (
    Interpolation.BILINEAR
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.ACCURATE_RND
    | Interpolation.BITEXACT
)
_PIXEL_FORMATS = {1: "gray", 3: "rgb24", 4: "rgba"}
_DEEP_PIXEL_FORMATS = {1: "gray16le", 3: "gbrp16le", 4: "gbrap16le"}
"""Planar, as swscale gets the colours of rgb48 wrong where it interpolates chroma."""
_SWSCALE_WHITE = 255 << 8
"""What it makes of limited range's white in 16 bits."""
_RESERVED_TAGS = (0, 3)


@dataclass(frozen=True)
class Colour:
    """How a clip is written: in limited range. Primaries and transfer are carried along, not applied."""

    matrix: int = BT709
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @classmethod
    def like(cls, frame: VideoFrame) -> Self:
        """With the frame's matrix if players know it, so that those that ignore tags see no change."""
        matrix = _matrix(frame)
        tags = (
            UNSPECIFIED if tag in _RESERVED_TAGS else tag for tag in (frame.color_primaries, frame.color_trc)
        )
        return cls(matrix if matrix in (BT470BG, BT601, BT2020) else BT709, *tags)

    @cached_property
    def _weights(self) -> Array:
        return yuv.weights(*_MATRICES[self.matrix][1:], is_full_range=False)

    @property
    def mixing(self) -> Mixing:
        """With which the GPU gives the bytes of `frame_of`."""
        return Mixing(tuple(yuv.encoding_weights(self._weights).ravel().tolist()), 16)

    def frame_of(self, pixels: Array, pixel_format: str) -> VideoFrame:
        """A frame for the encoder, from `[H, W, C]` pixels with the channels that `pixel_format` has."""
        if pixel_format == "gray16le":
            return VideoFrame.from_ndarray(np.ascontiguousarray(pixels[..., 0]), pixel_format)
        if pixel_format in ("yuv420p", "yuva420p"):
            frame = VideoFrame(pixels.shape[1], pixels.shape[0], pixel_format)
            planes = packed.planes_of(frame)
            yuv.from_rgb(pixels[..., :3], self._weights, 16, planes[:3])
            if pixel_format == "yuva420p":
                planes[3][:, : frame.width] = pixels[..., 3]
        else:
            frame = VideoReformatter().reformat(
                VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24"),
                format=pixel_format,
                dst_colorspace=_MATRICES[self.matrix][0],
                dst_color_range=ColorRange.MPEG,
                interpolation=_ACCURATE,
                threads=1,
            )
        self.tag(frame)
        return frame

    def tag(self, target: VideoFrame | VideoCodecContext) -> None:
        target.colorspace, target.color_range = self.matrix, ColorRange.MPEG
        target.color_primaries, target.color_trc = self.primaries, self.transfer


SRGB = Colour(BT709, primaries=1, transfer=13)


@dataclass(frozen=True)
class View:
    """How a clip's frames are shown: stretched to square pixels of one size, then turned and mirrored."""

    stretched: tuple[int, int]
    """Height and width before turning."""
    channels: int
    is_transposed: bool
    flipped: tuple[int, ...]
    dtype: DType = UINT8
    tones: Tones | None = None
    """Those that are converted to sRGB."""

    @classmethod
    def of(
        cls, frame: VideoFrame, pixel_aspect: float, has_alpha: bool, keeps_gamut: bool, options: ReadOptions
    ) -> Self:
        """`has_alpha` is for transparency that `frame` does not show."""
        is_square = abs(pixel_aspect - 1) < 0.01
        width = frame.width if is_square else max(2 * round(frame.width * pixel_aspect / 2), 2)
        has_alpha |= any(part.is_alpha for part in frame.format.components) and not frame.format.has_palette
        channels = 4 if has_alpha else 1 if frame.format.name.startswith(("gray", "mono")) else 3

        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        display = None if options.as_stored else frame.side_data.get(SideData.DISPLAYMATRIX)
        a, b, _, c, d = np.frombuffer(bytes(display), np.int32)[:5].tolist() if display else (1, 0, 0, 0, 1)
        is_transposed = abs(b) > abs(a)
        signs = (b, c) if is_transposed else (d, a)
        flipped = tuple(axis for axis in (0, 1) if signs[axis] < 0)
        tones = None if options.as_stored else Tones.to_convert(frame, keeps_gamut)
        # Sixteen bits of grey are measurements, such as a depth camera's millimetres.
        is_deep = frame.format.name.startswith("gray16") and not (tones or options.depth)
        dtype = np.dtype(np.uint16 if is_deep else np.uint8)
        return cls((frame.height, width), channels, is_transposed, flipped, dtype, tones)

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.stretched[:: -1 if self.is_transposed else 1], self.channels

    def mixing(self, frame: VideoFrame) -> Mixing | None:
        """With which the GPU gives the bytes of `draw`, if it can."""
        is_as_stored = self.stretched == (frame.height, frame.width) and not (
            self.is_transposed or self.flipped or self.tones
        )
        if is_as_stored and frame.format.name == "yuv420p" and packed.fits(self.shape):
            return _decoding(_matrix(frame), frame.color_range == ColorRange.JPEG)
        return None

    def drawn(self, frame: VideoFrame) -> Array:
        self.draw(frame, pixels := np.empty(self.shape, self.dtype))
        return pixels

    def draw(self, frame: VideoFrame, out: Array) -> None:
        """Fill `out`, which has `shape` and `dtype`."""
        if not self.is_transposed and not self.flipped:
            return self._convert(frame, out)
        stored = np.empty((*self.stretched, self.channels), self.dtype)
        self._convert(frame, stored)
        whole_pixels = (
            f"V{self.channels * stored.itemsize}"  # copied several times as fast as single channels
        )
        turned = stored.view(whole_pixels).swapaxes(0, int(self.is_transposed))
        out.view(whole_pixels)[...] = np.flip(turned, self.flipped)
        return None

    def _convert(self, frame: VideoFrame, out: Array) -> None:
        if not self.tones:
            return _to_rgb(frame, out)
        _to_rgb(frame, signals := np.empty(out.shape, np.uint16 if bits_of(frame) > 8 else np.uint8))
        out[...] = self.tones.in_srgb(signals)
        return None


def bits_of(frame: VideoFrame) -> int:
    return max(part.bits for part in frame.format.components)


def _to_rgb(frame: VideoFrame, out: Array) -> None:
    """Fill `out`, whose size, channels and type need not be the frame's."""
    name, red, blue = _MATRICES[_matrix(frame)]
    height, width, channels = out.shape
    if frame.format.name == "yuv420p" and out.shape == (frame.height, frame.width, 3):
        is_full = frame.color_range == ColorRange.JPEG
        yuv.to_rgb(packed.planes_of(frame), yuv.weights(red, blue, is_full), 0 if is_full else 16, out)
        return
    converted = VideoReformatter().reformat(
        frame,
        width,
        height,
        (_PIXEL_FORMATS if out.dtype == np.uint8 else _DEEP_PIXEL_FORMATS)[channels],
        src_colorspace=name,
        dst_color_range=ColorRange.JPEG,
        interpolation=_ACCURATE,
        threads=1,
    )
    out[...] = converted.to_ndarray().reshape(out.shape)
    is_limited = channels > 1 and not frame.format.is_rgb and frame.color_range != ColorRange.JPEG
    if is_limited and out.dtype == np.uint16:
        np.minimum(out, _SWSCALE_WHITE, out=out)
        out += out >> 8


def _matrix(frame: VideoFrame) -> int:
    if frame.colorspace in _MATRICES:
        return frame.colorspace
    return untagged_matrix(frame.height, frame.width)


def untagged_matrix(height: int, width: int) -> int:
    """Players take BT.709 for high definition and BT.601 below."""
    return BT709 if width >= 1280 or height > 576 else BT601


@cache
def _decoding(matrix: int, is_full_range: bool) -> Mixing:
    weights = yuv.decoding_weights(yuv.weights(*_MATRICES[matrix][1:], is_full_range))
    return Mixing(tuple(weights.ravel().tolist()), 0 if is_full_range else 16)
