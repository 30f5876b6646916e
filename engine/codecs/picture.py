"""A decoded file, and how it is to be read or written."""

import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar, cast

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import UINT8
from ..batch import Kind
from ..errors import PixmillError
from ..motion import Motion
from ..options import MAX_PIXELS, Color
from .formats import Format
from .hdr import Hdr

Data: TypeAlias = bytes | mmap.mmap
"""A file. `data[:]` is its bytes, and copies only a mapped one."""

Subsampling: TypeAlias = Literal["420", "444"]

Size: TypeAlias = tuple[int, int]
"""Width and height."""

Frame: TypeAlias = tuple[Array, int | None]
"""`[H, W, C]` pixels, and how many milliseconds they show if that is known."""

DEFAULT_DELAY = 100
"""For so many milliseconds, viewers show a frame that has no delay."""

STACK_FACTOR = 32
"""A stack of frames may hold this many times the pixels of one frame."""


class Planes:
    """`[D, H, W, C]` pixels that are decoded as they are sliced, by one thread at a time.

    The planes of the last slice are kept for the next to overlap. Going back further decodes from the start.
    """

    def __init__(
        self, shape: tuple[int, ...], decode: Callable[[], Iterator[Array]], dtype: np.dtype[Any] = UINT8
    ) -> None:
        self.shape, self.dtype, self._decode = shape, dtype, decode
        self._coming: Iterator[tuple[int, Array]] = iter(())
        self._kept: dict[int, Array] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return self._decode()

    def __getitem__(self, planes: slice) -> Array:
        numbers = range(len(self))[planes]
        result = np.empty((len(numbers), *self.shape[1:]), self.dtype)
        for plane, number in zip(result, numbers, strict=True):
            if number not in self._kept:
                self._decode_up_to(number, keep_from=numbers.start)
            plane[:] = self._kept[number]
        return result

    def _decode_up_to(self, wanted: int, keep_from: int) -> None:
        if not self._kept or wanted < next(reversed(self._kept)):
            self._coming, self._kept = enumerate(self._decode()), {}
        # Nothing counts as kept meanwhile, so that the slice after an error starts again.
        kept, self._kept = self._kept, {}
        while kept and (oldest := next(iter(kept))) < keep_from:
            del kept[oldest]
        kept[wanted] = next(plane for number, plane in self._coming if number == wanted)
        self._kept = kept


class Metadata(NamedTuple):
    """Either may be empty."""

    exif: bytes
    """From its TIFF header on."""
    xmp: bytes


class Space(Protocol):
    """What a file says of its axes: their meaning, the size of a pixel, and its position in the world."""

    def moved(self, motion: Motion) -> "Space":
        """The same for a result."""


if TYPE_CHECKING:
    import typing_extensions

    Pixels = typing_extensions.TypeVar("Pixels", bound=Array | Planes, default=Array, covariant=True)
else:  # before Python 3.13, a type variable takes no default
    Pixels = TypeVar("Pixels")


@dataclass(frozen=True, eq=False)
class Picture(Generic[Pixels]):
    """Pixels with what travels beside them. `dataclasses.replace` puts a result's pixels in their place."""

    pixels: Pixels
    """`[D, H, W, C]` of any type, upright and C-contiguous; perhaps read-only. `Planes` only on request."""
    kind: Kind = "image"
    alpha: bool = False
    """Whether the last channel is an image file's transparency."""
    may_be_alpha: bool = False
    """Whether a second or fourth channel becomes transparency under `--color`, as an array's does."""
    extremes: Callable[[], Array] | None = None
    """Finds the lowest and highest value of a deep input, by which its results are judged too."""
    white: int | None = None
    """The highest level of uint16 samples, if the file states one."""
    nodata: float | None = None
    """The value that stands for no measurement. It may be NaN."""
    masked: Array | None = None
    """`[D, H, W]`: where a map has no value, if alpha marks that and not `nodata`. It outlasts alpha."""
    times: int = 1
    """The volumes of a time series lie side by side as channels: so many sets of them."""
    space: Space | None = None
    is_compressed: bool = False
    """Whether a TIFF or NIfTI output is."""
    icc: bytes | None = None
    hdr: Hdr | None = None
    """In place of a profile, for full-range PQ or HLG."""
    is_linear: bool = False
    """Whether deep values are linear light. Of more than three channels, the first three are."""
    band_names: tuple[bytes, ...] = ()
    """Those of an EXR's channels."""
    metadata: Metadata | None = None
    """Only under `keep_metadata`."""
    delays: tuple[int, ...] | None = None
    """How long an animation shows each frame, in milliseconds."""
    loop: int = 0
    """How many times an animation plays; 0 is for ever."""
    notes: tuple[str, ...] = ()
    """What reading changed, for the summary to count."""
    lossless: bool = False
    """Whether WebP and JPEG XL output is lossless unless a quality is given."""
    full_size: Size | None = None
    """The upright size in the file, where a draft decoded fewer pixels."""
    orientation: int = 1
    """The file's, as EXIF numbers it. The stored pixels have been turned by it, unless read `as_stored`."""

    def with_bands_picked(self, bands: tuple[int, ...]) -> "Picture[Any]":
        """As it describes pixels whose channels are these of its own."""
        if max(bands) >= len(self.band_names):
            return replace(self, band_names=())
        names = tuple(self.band_names[band] for band in bands)
        is_color = set(names[:3]) <= {b"R", b"G", b"B"}
        return replace(self, band_names=names, is_linear=self.is_linear and is_color)

    def mapped(self, convert: Callable[[Array], Array]) -> "Picture[Any]":
        """With each pixel converted, now or as it is decoded. `convert` takes `[..., C]` of any size."""
        picture = cast(Picture[Any], self)
        source = picture.pixels
        if not isinstance(source, Planes):
            return replace(picture, pixels=convert(source))
        none = convert(np.empty((0, 0, source.shape[3]), source.dtype))
        planes = Planes((*source.shape[:3], none.shape[2]), lambda: map(convert, source), none.dtype)
        return replace(picture, pixels=planes)


@dataclass(frozen=True)
class ReadOptions:
    volume: bool = False
    color: Color = "auto"
    max_pixels: int = MAX_PIXELS
    draft: Callable[[int, int], Size] | None = None
    """From the upright width and height to the smallest size that the decode must keep."""
    keep_alpha: bool = True
    """False where the output has no transparency: it is composited over white, and grey stays grey."""
    lazy_bytes: int | None = None
    """Frames or pages that would take more memory than this come as `Planes`."""
    admit: Callable[[int], None] | None = None
    """Called once before decoding, with the most bytes that it will hold beside the file. It may wait."""
    depth: int | None = None
    layout: str | None = None
    as_stored: bool = False
    keep_metadata: bool = False
    keep_bands: bool = False
    """Whether `color` is only for grey and colour pictures, as the user has not asked for it."""
    nodata: str | None = None
    mask: bytes | None = None
    """What files beside a TIFF mark its missing pixels with: a value as text, and another TIFF."""
    output: Format | None = None
    """That of the results, if it is known."""
    find_masked: bool = False
    """For statistics, which leave those pixels out."""
    keep_mask: bool = False
    """Whether such a picture keeps its alpha whatever `color` says, so that no step mixes white into it."""

    def check_size(self, width: int, height: int, frames: int = 1) -> None:
        """Refuse what a header announces, before any memory is spent on it."""
        if width * height > self.max_pixels:
            raise PixmillError(
                f"{width}x{height} is over the limit of {self.max_pixels:,} pixels; raise --max-pixels"
            )
        if width * height * frames > STACK_FACTOR * self.max_pixels:
            raise PixmillError(
                f"{frames:,} frames of {width}x{height} are over the limit of "
                f"{STACK_FACTOR * self.max_pixels:,} pixels for a stack; raise --max-pixels"
            )


@dataclass(frozen=True)
class WriteOptions:
    format: Format
    quality: int | None = None
    subsampling: Subsampling = "420"
    max_pixels: int | None = None
    """The most that an encoder may gather of frames that stream."""
    scratch: Path | None = None
    """The folder in which frames that stream may wait. None where they are in memory anyway."""


def shown_for(delay: int | None) -> int:
    return DEFAULT_DELAY if delay is None else delay


def unread(kind: str, mend: str = "convert it to PNG or TIFF") -> PixmillError:
    return PixmillError(f"{kind} is not read; {mend}")


def truncated(what: str) -> PixmillError:
    return PixmillError(f"truncated {what}: the file ends early; copy or download it again")


def damaged(what: str, cause: object) -> PixmillError:
    return PixmillError(f"damaged {what}: {cause}")


def zeroed(what: str) -> PixmillError:
    return damaged(what, "its end is all zeros, as an unfinished copy leaves it; copy or download it again")
