"""The pages of a TIFF file, as opened by Pillow."""

import re
from typing import Any

from ..errors import PixmillError
from .picture import truncated

_SUBFILE_TYPE, _DESCRIPTION, _PLANAR = 254, 270, 284
_PREVIEW_OR_MASK = 0b101
_EXTENTS = ((273, 279), (324, 325))
"""The tags of the offsets and lengths of strips, and of tiles."""


def shown_pages(image: Any, file_length: int) -> list[int]:
    """The pages that are no preview or mask of another."""
    _check_imagej(image)
    pages = []
    for index in range(image.n_frames):
        image.seek(index)
        check_extents(image.tag_v2, file_length)
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK:
            pages.append(index)
    return pages or [0]


def check_extents(tags: Any, file_length: int) -> None:
    """All of a page's pixels must lie inside the file."""
    for offsets, lengths in _EXTENTS:
        extents = zip(tags.get(offsets, ()), tags.get(lengths, ()), strict=False)
        if max(map(sum, extents), default=0) > file_length:
            raise truncated("TIFF")


def _check_imagej(image: Any) -> None:
    """ImageJ saves a large stack with a directory for the first page alone."""
    stack = re.match(r"ImageJ=.*\nimages=(\d+)", str(image.tag_v2.get(_DESCRIPTION)))
    if stack and image.n_frames == 1 < int(stack[1]) and image.mode != "RGB":
        raise PixmillError(
            f"ImageJ's description gives {stack[1]} pages, but the TIFF lists one; save it as BigTIFF or .npy"
        )


def mend_tiles(image: Any, bits: int) -> None:
    """Pillow would swap floats that libtiff has swapped, and read raw 16-bit colour planes as 8-bit ones."""
    if image.mode == "F" and image.use_load_libtiff:
        image.tile = [tile._replace(args=("F;32NF", *tile.args[1:])) for tile in image.tile]
    if bits == 16 and image.tag_v2.get(_PLANAR) == 2 and len(image.getbands()) > 1:
        depth = ";16B" if image.tag_v2.prefix == b"MM" else ";16L"
        image.tile = [
            tile._replace(args=(tile.args[0] + depth, *tile.args[1:])) if tile.codec_name == "raw" else tile
            for tile in image.tile
        ]
