"""What the boxes of an AVIF or HEIC say and Pillow does not pass on: size, depth, plays and extents."""

import io
import re
import struct
from collections.abc import Iterator

from .containers import boxes

_PARENTS = (b"moov", b"trak", b"edts", b"mdia")
_DURATION_AT = {b"mvhd": 24, b"tkhd": 28, b"mdhd": 24}
"""In version 1 of these headers, which libavif writes. Each begins with two dates."""


def announced_size(data: bytes) -> tuple[int, int]:
    found = re.search(rb"\x14ispe\0{4}(.{8})", data, re.DOTALL)
    return struct.unpack(">II", found[1]) if found else (0, 0)


def sample_bits(data: bytes) -> int:
    at = data.find(b"av1C")
    flags = data[at + 6] if at >= 0 else 0
    return 8 if not flags & 0x40 else 12 if flags & 0x20 else 10


def count_plays(data: bytes) -> int:
    """0 is for ever. An edit list that repeats is played until the track's duration is over."""
    found = dict(_boxes(memoryview(data)))
    track, edits = found.get(b"tkhd"), found.get(b"elst")
    if not track or not edits or len(edits) < 12:
        return 0
    if not edits[3] & 1:
        return 1
    whole, once = track[28:36] if track[0] else track[20:24], edits[8:16] if edits[0] else edits[8:12]
    plays = -(-int.from_bytes(whole) // max(int.from_bytes(once), 1))
    return 0 if set(whole) == {0xFF} or plays >= 2**31 else plays


def with_plays(data: bytes, plays: int) -> bytes:
    """Pillow's animation, which loops for ever, with that count, and without the time of its writing."""
    file = bytearray(data)
    found = list(_boxes(memoryview(file)))
    once = max((int.from_bytes(content[8:16]) for name, content in found if name == b"elst"), default=0)
    for name, content in found:
        if name in _DURATION_AT:
            content[4:20] = bytes(16)
        if name in (b"mvhd", b"tkhd") and plays:
            content[_DURATION_AT[name] :][:8] = (plays * once).to_bytes(8)
        if name == b"elst":
            content[3] = plays != 1
    return bytes(file)


def pixels_end(data: bytes) -> int:
    """Where the last coded picture ends. Metadata or padding may follow it."""
    pictures = {
        int.from_bytes(number) for number in re.findall(rb"infe\x02...(..)..(?:av01|hvc1)", data, re.DOTALL)
    }
    extents = list(_extent_ends(data))
    ends = [end for item, end in extents if item in pictures]
    at = 0
    while (length := int.from_bytes(data[at : at + 4])) >= 8:
        name, at = data[at + 4 : at + 8], at + length
        # The frames of a sequence are no items: they fill the box that holds the data.
        if name == b"mdat" and data.startswith(b"avis", 8) and all(end != at for _, end in extents):
            ends.append(at)
    return max(ends, default=0)


def _extent_ends(data: bytes) -> Iterator[tuple[int, int]]:
    """Each item's number, with where a part of it ends in the file, as the `iloc` box lists them."""
    if b"iloc" not in data:
        return
    stream = io.BytesIO(data)
    stream.seek(data.index(b"iloc") + 4)

    def take(size: int) -> int:
        field = stream.read(size)
        if len(field) < size:
            raise IndexError("the box ends early")
        return int.from_bytes(field)

    version = take(4) >> 24
    offset_size, length_size = divmod(take(1), 16)
    base_size, index_size = divmod(take(1), 16)
    number_size = 4 if version == 2 else 2
    for _ in range(take(number_size) if length_size else 0):
        item, method = take(number_size), take(2) if version else 0
        take(2)  # which file it is in
        base = take(base_size)
        for _ in range(take(2)):
            take(index_size if version else 0)
            end = base + take(offset_size) + take(length_size)
            if method == 0:
                yield item, end


def _boxes(view: memoryview, depth: int = 3) -> Iterator[tuple[bytes, memoryview]]:
    """The name and content of each box, down to a track's headers."""
    for name, content in boxes(view):
        yield from _boxes(content, depth - 1) if depth and name in _PARENTS else [(name, content)]
