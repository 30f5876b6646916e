"""JPEG through libjpeg-turbo. Most files come this way, so it spends little Python on each."""

import re
import struct
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import IO, Any

import imagecodecs
import numpy as np
import simplejpeg

from ...kernels.cuda.jpeg.coding import GREY, SAMPLINGS, Coding
from ...kernels.geometry import Array
from ..errors import PixmillError
from .colors import CHANNELS, fitting_icc, in_color
from .fitting import contiguous
from .inks import CMYK_CONVERTED, inks_to_rgb
from .metadata import EXIF_LABEL, carried
from .orientation import exif_orientation, upright
from .picture import (
    Data,
    Frame,
    Metadata,
    Picture,
    ReadOptions,
    Size,
    Subsampling,
    WriteOptions,
    damaged,
    truncated,
)

DEFAULT_QUALITY = 90
SIGNATURE, END = b"\xff\xd8\xff", b"\xff\xd9"

_SCAN, _EXIF, _ICC, _ADOBE = 0xDA, 0xE1, 0xE2, 0xEE
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_OF_INTEREST = _FRAMES | {_SCAN, _EXIF, _ICC, _ADOBE}
_ANNOTATIONS = frozenset({*range(0xE0, 0xF0), 0xFE})
"""The application segments and comments."""
_JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
_HUFFMAN_TABLE = b"\xff\xc4"
_WITHOUT_LENGTH = frozenset({0x00, 0x01, 0xFF, *range(0xD0, 0xDA)})
_NEXT_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_FRAME_FIELDS = struct.Struct(">BHHB")
_COEFFICIENT_BYTES = {0x111111: 6, 0x121212: 6, 0x221111: 3, 0x411111: 3, GREY: 2}
_GPU_PROGRESSIVE_BYTES, _GPU_PROGRESSIVE_PIXELS = 512 << 10, 3 << 20
"""A GPU reads a progressive file more slowly than a core does, and gains only where it has many at once."""
_ICC_LABEL = b"ICC_PROFILE\0"
_XMP_LABEL = b"http://ns.adobe.com/xap/1.0/\0"
_ICC_PART = 65535 - 2 - len(_ICC_LABEL) - 2
_HARMLESS_WARNING = re.compile("extraneous bytes|Invalid SOS parameters|unknown JFIF revision|Unknown Adobe")


@dataclass(slots=True)
class JpegHeader:
    width: int = 0
    """As stored, before `orientation` is applied."""
    height: int = 0
    components: int = 0
    sampling: int = 0
    """As a Coding has it, or 0 for two or four components."""
    bits: int = 8
    process: int = 0
    """The n of the frame's marker SOFn: 0 is baseline."""
    named_rgb: bool = False
    """Whether the components are called R, G and B, and so are not YCbCr."""
    adobe_transform: int | None = None
    orientation: int = 1
    icc: bytes | None = None
    exif: bytes = b""
    xmp: bytes = b""
    one_scan: bool = False
    """Whether the first scan holds the whole picture."""
    has_stray_bytes: bool = False
    """Whether anything stands between the segments of the header."""

    def turn(self, options: ReadOptions) -> int:
        """The orientation to apply."""
        return 1 if options.as_stored else self.orientation

    def size(self, options: ReadOptions) -> Size:
        """After that turn."""
        return (self.height, self.width) if self.turn(options) >= 5 else (self.width, self.height)

    @property
    def is_usual(self) -> bool:
        """Whether it is of a kind that the GPU decodes: 8-bit grey or YCbCr with Huffman codes."""
        return (
            (self.one_scan or self.process == 2)
            and not self.has_stray_bytes
            and self.bits == 8
            and self.sampling in SAMPLINGS
            and (self.components == 1 or (self.adobe_transform in (None, 1) and not self.named_rgb))
        )

    def gpu_coding(self, length: int, options: ReadOptions) -> Coding | None:
        """How a GPU is to decode this file of `length` bytes, unless it is better left to the CPU."""
        shrink, area = _draft_factor(self, options), self.width * self.height
        is_slow = not self.one_scan and (length > _GPU_PROGRESSIVE_BYTES or area > _GPU_PROGRESSIVE_PIXELS)
        is_oddly_shrunk = shrink > 1 and max(self.width, self.height) < 8  # simplejpeg may take 3/8 for 1/2
        if not self.is_usual or is_slow or is_oddly_shrunk:
            return None
        return Coding(self.height, self.width, self.sampling, not self.one_scan, self.turn(options), shrink)


def read_header(data: bytes) -> JpegHeader:
    """Walk the markers up to the first scan."""
    if not data.startswith(SIGNATURE):
        raise PixmillError("not a JPEG file")
    header, profile, at = JpegHeader(), [], 2
    try:
        while True:
            marker = data[at + 1]
            if data[at] != 0xFF or marker in _WITHOUT_LENGTH:
                header.has_stray_bytes, at = True, _next_marker(data, at + 1)
                continue
            start = at + 4
            at += 2 + (data[at + 2] << 8 | data[at + 3])
            if marker not in _OF_INTEREST:
                continue
            if marker == _SCAN:
                header.one_scan = header.process < 2 and data[start] == header.components
                break
            if marker in _FRAMES:
                _read_frame(header, marker, data, start)
            elif marker == _ICC and data.startswith(_ICC_LABEL, start):
                profile.append(data[start + len(_ICC_LABEL) : at])
            elif marker == _EXIF and header.orientation == 1 and data.startswith(b"Exif\0", start):
                header.exif = header.exif or data[start + 6 : at]
                header.orientation = exif_orientation(data[start + 6 : at])
            elif marker == _EXIF and data.startswith(_XMP_LABEL, start):
                header.xmp = data[start + len(_XMP_LABEL) : at]
            elif marker == _ADOBE and data.startswith(b"Adobe", start):
                header.adobe_transform = data[start + 11]
    except (IndexError, struct.error):
        raise truncated("JPEG") from None
    if not header.width or not header.height:
        raise damaged("JPEG", "its header gives no size")
    if profile:
        header.icc = _join_profile(profile)
    return header


def _next_marker(data: bytes, at: int) -> int:
    """Where the next segment or the end marker starts; the file's length if there is none."""
    found = _NEXT_MARKER.search(data, at)
    return found.start() if found else len(data)


def _read_frame(header: JpegHeader, marker: int, data: bytes, start: int) -> None:
    header.process = marker - 0xC0
    header.bits, header.height, header.width, header.components = _FRAME_FIELDS.unpack_from(data, start)
    stop = start + 6 + 3 * header.components
    header.named_rgb = data[start + 6 : stop : 3] == b"RGB"
    if header.components in (1, 3):
        header.sampling = GREY if header.components == 1 else int.from_bytes(data[start + 7 : stop : 3])


def _join_profile(parts: list[bytes]) -> bytes | None:
    """Each part starts with its number and the count of parts."""
    if any(len(part) < 2 or part[1] != len(parts) for part in parts):
        return None
    return b"".join(part[2:] for part in sorted(parts))


def read(data: Data, options: ReadOptions) -> Picture:
    return read_jpeg(data[:], options)


def read_jpeg(data: bytes, options: ReadOptions, header: JpegHeader | None = None) -> Picture:
    """Decode on the CPU, to the pixels that Pillow gives."""
    header = header or read_header(data)
    options.check_size(header.width, header.height)
    if header.bits != 8:
        raise PixmillError(f"{header.bits}-bit JPEG is not supported; convert it to PNG or TIFF")
    shrink = _draft_factor(header, options)
    if options.admit:
        options.admit(_peak_bytes(header, shrink, options))
    pixels = _decode(data, header, shrink)
    if header.components == 4:  # JPEG stores inks inverted, as Adobe does
        pixels = inks_to_rgb(~pixels, None if options.as_stored else header.icc)
    turn = header.turn(options)
    if turn != 1:
        pixels = np.ascontiguousarray(upright(pixels, turn))
    size = header.size(options)
    picture = Picture(
        pixels[None],
        "volume" if options.volume else "image",
        icc=fitting_icc(header.icc, pixels.shape[2]),
        notes=(CMYK_CONVERTED,) if header.components == 4 else (),
        full_size=size if pixels.shape[1::-1] != size else None,
        orientation=header.orientation,
        metadata=carried(options, header.exif, header.xmp),
    )
    return in_color(picture, options)


def _peak_bytes(header: JpegHeader, shrink: int, options: ReadOptions) -> int:
    area = header.width * header.height
    decoded = area * header.components // shrink**2
    if header.sampling not in SAMPLINGS:  # perhaps through Pillow, which knows no draft
        return 12 * area
    # Until its last scan, libjpeg holds every coefficient in 16 bits.
    coefficients = 0 if header.one_scan else area * _COEFFICIENT_BYTES.get(header.sampling, 4)
    turned = 0 if header.turn(options) == 1 else decoded
    channels = CHANNELS.get(options.color, header.components)
    converted = 0 if channels == header.components else area * channels // shrink**2
    inverted = decoded if header.components == 4 else 0
    return decoded + max(coefficients, turned, converted + inverted)


def _draft_factor(header: JpegHeader, options: ReadOptions) -> int:
    if options.draft is None:
        return 1
    width, height = header.size(options)
    least_width, least_height = options.draft(width, height)
    return next((n for n in (8, 4, 2) if width >= n * least_width and height >= n * least_height), 1)


def _decode(data: bytes, header: JpegHeader, shrink: int) -> Array:
    try:
        return _decompress(data, header, shrink)
    except ValueError:
        # libjpeg reports only its first complaint, so a harmless one could hide a serious one.
        data, has_end = _tidied(data)
    if not has_end and (not header.one_scan or data.endswith(b"\0\0" + END)):
        raise truncated("JPEG")
    try:
        return _decompress(data, header, shrink)
    except ValueError as error:
        complaint = str(error)
    if not has_end:
        raise truncated("JPEG")
    if "subsampling" in complaint:
        from .pillow_reader import decode_unusual_jpeg

        return decode_unusual_jpeg(data)
    if not _HARMLESS_WARNING.search(complaint):
        raise damaged("JPEG", complaint.removeprefix("Corrupt JPEG data: "))
    try:
        return _decompress(data, header, shrink, strict=False)
    except ValueError as error:
        raise damaged("JPEG", error) from None


def _decompress(data: bytes, header: JpegHeader, shrink: int, strict: bool = True) -> Array:
    pixels: Array = simplejpeg.decode_jpeg(
        data,
        "RGB" if header.components == 3 else "GRAY" if header.components == 1 else "CMYK",
        fastdct=False,
        fastupsample=False,
        min_height=0 if shrink == 1 else -(-header.height // shrink),
        min_width=0 if shrink == 1 else -(-header.width // shrink),
        strict=strict,
    )
    return pixels


def _tidied(data: bytes, left_out: Container[int] = (_ICC,)) -> tuple[bytes, bool]:
    """The file without the quirks that libjpeg warns of, and whether it had its end marker."""
    parts, at, is_sequential = [data[:2]], 2, False
    while (at := _next_marker(data, at)) < len(data) and not data.startswith(END, at):
        marker, stop = data[at + 1], at + 2 + int.from_bytes(data[at + 2 : at + 4])
        segment = data[at:stop]
        is_sequential |= marker in (0xC0, 0xC1)
        if marker == _SCAN:
            at, stop = stop, _next_marker(data, stop)
            # A sequential scan covers coefficients 0 to 63, whatever some cameras write.
            segment = (segment[:-3] + b"\0\x3f\0" if is_sequential else segment) + data[at:stop]
        elif segment.startswith(b"JFIF\0", 4):
            segment = segment[:9] + b"\1" + segment[10:]  # the only major version
        if marker not in left_out:
            parts.append(segment)
        at = stop
    return b"".join([*parts, END]), at < len(data)


def bare_jpeg(data: bytes, options: ReadOptions, channels: int) -> bytes | None:
    """The file's coded picture and nothing else, if any decoder gets from that the pixels that were read."""
    if not data.startswith(SIGNATURE):
        return None
    header = read_header(data)
    if not header.is_usual or header.turn(options) != 1 or header.components != channels:
        return None
    bare, has_end = _tidied(data, _ANNOTATIONS)
    return bare[:2] + _JFIF + bare[2:] if has_end and _HUFFMAN_TABLE in bare else None


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    ((pixels, _),) = frames
    encoded = encode_jpeg(pixels, options.quality, options.subsampling)
    file.write(with_metadata(with_icc(encoded, like.icc), like.metadata))


def encode_jpeg(pixels: Array, quality: int | None = None, subsampling: Subsampling = "420") -> bytes:
    """A baseline file with the standard Huffman tables, from `[H, W, 1]` or `[H, W, 3]`."""
    # simplejpeg would take the fast, inaccurate DCT below quality 96, whatever it is asked for.
    level = DEFAULT_QUALITY if quality is None else quality
    sampling = subsampling if pixels.shape[2] == 3 else None
    return bytes(imagecodecs.jpeg8_encode(contiguous(pixels), level, subsampling=sampling, optimize=False))


def with_icc(jpeg: bytes, icc: bytes | None) -> bytes:
    """A freshly encoded file with a profile after its JFIF segment, unless it is too big for JPEG."""
    if not icc or len(icc) > 255 * _ICC_PART:
        return jpeg
    parts = [icc[start : start + _ICC_PART] for start in range(0, len(icc), _ICC_PART)]
    segments = (
        struct.pack(">BBH12sBB", 0xFF, _ICC, len(part) + 16, _ICC_LABEL, number, len(parts)) + part
        for number, part in enumerate(parts, 1)
    )
    return _with_segments(jpeg, segments)


def with_metadata(jpeg: bytes, metadata: Metadata | None) -> bytes:
    if not metadata:
        return jpeg
    contents = [label + it for label, it in zip((EXIF_LABEL, _XMP_LABEL), metadata, strict=True) if it]
    if any(len(content) > 65533 for content in contents):
        raise PixmillError(
            "jpg holds at most 64 KB of EXIF or XMP; use --format png, or drop --keep-metadata"
        )
    return _with_segments(jpeg, (struct.pack(">BBH", 0xFF, _EXIF, len(it) + 2) + it for it in contents))


def _with_segments(jpeg: bytes, segments: Iterator[bytes]) -> bytes:
    view, split = memoryview(jpeg), 4 + int.from_bytes(jpeg[4:6])
    return b"".join([view[:split], *segments, view[split:]])
