"""EXIF and XMP on their way from an input to its results, with nothing left that shows the input."""

import re
from typing import IO

from . import exif
from .exif import EXIF, GPS, Directory, Field
from .picture import Data, Metadata, ReadOptions

EXIF_LABEL = b"Exif\0\0"
_ORIENTATION, _DESCRIPTION, _XMP, _WIDTH, _HEIGHT = 274, 270, 700, 40962, 40963
_DESCRIPTIVE = {
    EXIF,
    GPS,
    _DESCRIPTION,
    _ORIENTATION,
    269,
    271,
    272,
    282,
    283,
    296,
    305,
    306,
    315,
    316,
    33432,
}
_DESCRIPTIVE |= {18246, 18249, *range(40091, 40096)}  # the ratings and texts of Windows
"""Of the first directory. The others there tell how the input's pixels or previews are stored."""
_STALE = {37396, 41492, 37500}
"""The subject's position, and the maker's note, which holds previews and offsets that would be wrong."""
_XMP_PICTURES = rb"\w+:(?:Thumbnails|HasExtendedXMP)|(?:\w*GImg|GImage|GDepth):\w+"


def carried(options: ReadOptions, block: Data | None, xmp: bytes | None) -> Metadata | None:
    """What a reader puts in its `Picture`, from an EXIF block and an XMP packet."""
    if not options.keep_metadata:
        return None
    if isinstance(block, bytes):
        block = block.removeprefix(EXIF_LABEL)
    return _metadata(exif.read_directory(block or b""), xmp)


def carried_from_tiff(options: ReadOptions, data: Data) -> Metadata | None:
    if not options.keep_metadata:
        return None
    directory = exif.read_directory(data)
    description, xmp = (_bytes_of(directory.get(tag)) for tag in (_DESCRIPTION, _XMP))
    if description.startswith((b"ImageJ=", b"{", b"<", b"shape=")):  # it gives the input's axes
        del directory[_DESCRIPTION]
    return _metadata(directory, xmp)


def _bytes_of(field: Field | Directory | None) -> bytes:
    return field.numbers.tobytes() if isinstance(field, Field) else b""


def _metadata(directory: Directory, xmp: bytes | None) -> Metadata | None:
    kept = {tag: directory[tag] for tag in directory.keys() & _DESCRIPTIVE}
    if isinstance(inner := kept.get(EXIF), dict):
        kept[EXIF] = {tag: inner[tag] for tag in inner.keys() - _STALE}
    xmp = _without_properties(xmp or b"", _XMP_PICTURES).rstrip(b"\0")
    return Metadata(exif.exif_block(kept) if kept else b"", xmp) if kept or xmp else None


def _without_properties(xmp: bytes, names: bytes) -> bytes:
    """A property is an attribute or an element."""
    xmp = re.sub(rb"""\s(?:%b)\s*=\s*(?:"[^"]*"|'[^']*')""" % names, b"", xmp)
    return re.sub(rb"<(%b)(?:\s[^<>]*)?(?:/>|>.*?(?:</\1\s*>|\Z))" % names, b"", xmp, flags=re.DOTALL)


def put_right(metadata: Metadata, width: int, height: int) -> Metadata:
    """For a result of this size, which is to be shown as it is stored."""
    directory, xmp = exif.read_directory(metadata.exif), metadata.xmp
    if _ORIENTATION in directory:
        directory[_ORIENTATION] = Field.of(exif.SHORT, 1)
    if isinstance(inner := directory.get(EXIF), dict):
        inner |= {_WIDTH: Field.of(exif.LONG, width), _HEIGHT: Field.of(exif.LONG, height)}
    for names, value in (
        (b"tiff:Orientation", 1),
        (b"tiff:ImageWidth|exif:PixelXDimension", width),
        (b"tiff:ImageLength|exif:PixelYDimension", height),
    ):
        xmp = re.sub(rb"""((?:%b)\s*(?:=\s*["']|>\s*))\d+""" % names, rb"\g<1>%d" % value, xmp)
    return Metadata(exif.exif_block(directory) if directory else b"", xmp)


def add_to_tiff(file: IO[bytes], metadata: Metadata) -> None:
    directory = exif.read_directory(metadata.exif)
    if metadata.xmp:
        directory[_XMP] = Field.of(exif.BYTE, *metadata.xmp)
    exif.add_to_tiff(file, directory)
