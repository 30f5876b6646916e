"""How large a member may be. It is read into memory, so this is settled from its stated size."""

from ...codecs.formats import AVIF, GIF, HEIC, JPG, PNG, WEBP, Format

FREE_BYTES = 64 << 20
"""Up to this size, a member is read without question."""
MOST_RATIO = 100
MOST_CLIP_BYTES, _MOST_TEXT_BYTES = 4 << 30, 2 << 30
_BYTES_A_PIXEL = 8
_COMPRESSED = (JPG, PNG, WEBP, GIF, AVIF, HEIC)


def most_bytes(format: Format | None, packed_size: int, max_pixels: int) -> int:
    """Only raw pixels, such as a blank mask's, have a reason to shrink a hundredfold."""
    most = FREE_BYTES + _BYTES_A_PIXEL * max_pixels
    if not format or format.name == "csv":
        most = _MOST_TEXT_BYTES
    elif format.video:
        most = max(most, MOST_CLIP_BYTES)
    elif format not in _COMPRESSED:
        return most
    return min(most, max(FREE_BYTES, MOST_RATIO * packed_size))
