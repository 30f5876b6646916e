"""Whether an MP4 or MOV file is all there, by its boxes."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import BinaryIO, NamedTuple

_TOP_LEVEL = re.compile(rb"ftyp|styp|moov|moof|mdat|mfra|sidx|meta|free|skip|wide|uuid")
_OF_FRAGMENTS = (b"moof", b"sidx", b"styp")
_DOWN_TO_THE_TABLES = (b"moov", b"trak", b"mdia", b"minf", b"stbl")
_OFFSET_BYTES = {b"stco": 4, b"co64": 8}
_HEAD = 16


class _Box(NamedTuple):
    name: bytes
    start: int
    """Of its content."""
    stop: int


def is_cut_short(file: BinaryIO, size: int) -> bool:
    boxes = list(takewhile(lambda box: _TOP_LEVEL.fullmatch(box.name), _boxes(file, 0, size)))
    if not boxes:
        return False
    last, names = boxes[-1], {box.name for box in boxes}
    if last.stop > size or 0 < size - last.stop < 8:
        return True
    if last.name == b"moof":  # its samples must follow
        return last.stop == size or _is_zeros(file, last.stop)
    if b"moof" in names and b"mfra" not in names:  # nothing says how many fragments there are
        return _is_zeros(file, last.stop)
    return _is_zero_filled(file, last)


def has_whole_index(file: BinaryIO, size: int) -> bool:
    """Of a file that `is_cut_short`: whether it still lists all the samples that it had."""
    *others, last = _boxes(file, 0, size)
    is_fragmented = any(box.name in _OF_FRAGMENTS for box in (*others, last))
    if last.stop <= size:  # only a few stray bytes may follow it
        return last.name == b"mfra" or not (is_fragmented or _is_zero_filled(file, last))
    if last.name == b"moov":
        return _has_all_tracks(file, last.start, size)
    return last.name in (b"mdat", b"mfra") or not is_fragmented


def _has_all_tracks(file: BinaryIO, start: int, size: int) -> bool:
    boxes = list(_boxes(file, start, size))
    header = next((box for box in boxes if box.name == b"mvhd"), None)
    if not header or boxes[-1].stop != size:
        return False
    next_track = _number(file, header.stop - 4)
    return boxes[-1].name != b"trak" or sum(box.name == b"trak" for box in boxes) >= next_track - 1


def _is_zero_filled(file: BinaryIO, box: _Box) -> bool:
    """An unfinished download has its full size, with zeros for what is missing."""
    if width := _OFFSET_BYTES.get(box.name):
        count = _number(file, box.start + 4)
        return count > 0 and not _number(file, box.start + 8 + width * (count - 1), width)
    if box.name not in _DOWN_TO_THE_TABLES:
        return False
    inner = list(_boxes(file, box.start, box.stop))
    if not inner or inner[-1].stop + _HEAD <= box.stop:
        return _is_zeros(file, inner[-1].stop if inner else box.start)
    return _is_zero_filled(file, inner[-1])


def _number(file: BinaryIO, position: int, width: int = 4) -> int:
    file.seek(position)
    return int.from_bytes(file.read(width))


def _is_zeros(file: BinaryIO, position: int) -> bool:
    file.seek(position)
    return file.read(_HEAD) == bytes(_HEAD)


def _boxes(file: BinaryIO, position: int, stop: int) -> Iterator[_Box]:
    """Up to one of length 0, which runs to the end."""
    while position + 8 <= stop:
        file.seek(position)
        head = file.read(_HEAD)
        length, header = int.from_bytes(head[:4]), 8
        if length == 1:
            length, header = int.from_bytes(head[8:]), 16
        if length < header:
            return
        yield _Box(head[4:8], position + header, position + length)
        position += length
