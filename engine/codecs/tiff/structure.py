"""Opening a TIFF, and seeing that it is whole. tifffile reads what it can, and leaves zeros for the rest."""

import io
import logging
import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from ...errors import PixmillError
from ..coded_sizes import coded_shape
from ..picture import Data, ReadOptions, damaged, truncated, unread, zeroed

_NEEDED_TAGS = frozenset(
    {258, 270, 273, 279, 320, 324, 325, 338, 339, 347, 33550, 33922, 34264, 34735, 34736, 34737, 42113}
)
"""They place the pixels in the file or in the world, or say what they mean."""
_STRIP_OFFSETS, _TILE_OFFSETS = 273, 324
_TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 7: 1, 12: 8, 16: 8}
_ZEROS_TO_END = re.compile(rb"\0*+\Z")
_JPEG_END = b"\xff\xd9"
_UNCHECKED = (COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6)
"""These decode zeros to something, though no encoder ends on a run of them."""
_PADDING = 16
_USUAL_TILE = 4096 * 4096

logging.getLogger("tifffile").addHandler(logging.NullHandler())
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # libpng's warnings about a strip or tile


@contextmanager
def decoding() -> Iterator[None]:
    """Around every call of tifffile: its errors become ours."""
    try:
        yield
    except (PixmillError, MemoryError):
        raise
    except Exception as error:  # damaged files raise almost anything inside the codecs
        raise damaged("TIFF", " ".join(str(error).split())) from None


def open_tiff(data: Data) -> tuple[TiffFile, list[int]]:
    """The file, and where each page's directory is."""
    try:
        directories = _directories(data)
    except (OverflowError, struct.error):
        raise truncated("TIFF") from None
    if not directories:
        raise damaged("TIFF", "it has no pages")
    file = TiffFile(io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data))
    if data[8:11] == b"CR\2" or _previews_raw(file.pages.first):
        raise unread("a camera's RAW file", "develop it to TIFF or JPEG")
    return file, directories


def _previews_raw(page: TiffPage) -> bool:
    """DNG, NEF, ARW and others are TIFF files that begin with a small preview."""
    inner = page.pages or () if page.is_reduced and "Make" in page.tags else ()
    return page.is_dng or any(each.aspage().photometric == PHOTOMETRIC.CFA for each in inner)


def _directories(data: Data) -> list[int]:
    order = "<" if data[:2] == b"II" else ">"
    count, pointer, link = ("Q", "Q", 8) if b"+" in data[2:4] else ("H", "I", 4)
    entry, found, room = struct.Struct(f"{order}HH2{pointer}"), dict[int, None](), len(data)
    while (page := struct.unpack_from(order + pointer, data, link)[0]) and page not in found:
        found[page] = None
        start = page + struct.calcsize(count)
        link = start + entry.size * struct.unpack_from(order + count, data, page)[0]
        for tag, kind, length, offset in entry.iter_unpack(data[start:link]):
            if tag == kind == 0 and _ZEROS_TO_END.match(data, link):  # the link to the next page is lost
                raise zeroed("TIFF")
            size = length * _TYPE_SIZES.get(kind, 0)
            if tag in _NEEDED_TAGS and size > struct.calcsize(pointer) and offset + size > len(data):
                raise truncated("TIFF")
        if link == start and _ZEROS_TO_END.match(data, page):
            raise zeroed("TIFF")
        if (room := room - (link - page)) < 0 and link <= len(data):
            raise damaged("TIFF", "its directories overlap")
    return list(found)


def check_page(page: TiffPage, data: Data, options: ReadOptions) -> None:
    """Its size must be within the limits, and all of its pixels inside the file."""
    options.check_size(page.imagewidth, page.imagelength)
    if page.tilewidth * page.tilelength * page.tiledepth > _USUAL_TILE:
        options.check_size(page.tilewidth, page.tilelength, page.tiledepth)
    if 0 in page.shaped:
        raise damaged("TIFF", "a page has no pixels")
    extents = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    is_listed = len(extents) >= math.prod(page.chunked) or page.is_contiguous
    is_listed = is_listed and all(bool(start) == bool(length) for start, length in extents)  # neither: sparse
    if not is_listed and page.compression != COMPRESSION.OJPEG:
        raise damaged("TIFF", "some of its strips or tiles are not listed")
    if max(map(sum, extents)) > len(data) or (page.is_final and extents[0][0] + page.nbytes > len(data)):
        raise truncated("TIFF")
    if _is_zeroed(page, data, *max(extents)):
        raise zeroed("TIFF")
    if page.compression in TIFF.IMAGE_COMPRESSIONS:
        most = max(_USUAL_TILE, 2 * math.prod(page.chunks))
        shapes = (coded_shape(data[start : start + length]) for start, length in extents)
        if any(shape and math.prod(shape) > most for shape in shapes):
            raise damaged("TIFF", "a strip or tile holds a picture that is larger than its place")


def _is_zeroed(page: TiffPage, data: Data, start: int, length: int) -> bool:
    """From the page's last strip or tile, or from their list, to the end of the file."""
    if not length:
        offsets = page.tags.get(_TILE_OFFSETS) or page.tags[_STRIP_OFFSETS]
        return bool(_ZEROS_TO_END.match(data, offsets.valueoffset))
    if length <= _PADDING or not _ZEROS_TO_END.match(data, start + length - _PADDING):
        return False
    if page.compression == COMPRESSION.JPEG:
        return _JPEG_END not in data[start : start + length]
    return page.compression in _UNCHECKED
