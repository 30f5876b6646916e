"""Whether a clip's file is all there. Demuxers take a cut for the end, but each part states its length."""

import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

_ISO_BOXES = re.compile(rb"ftyp|styp|moov|moof|mdat|mfra|sidx|meta|free|skip|wide|uuid")
_RIFF_CHUNKS = re.compile(rb"RIFF|LIST|JUNK|idx1|ix\d\d|\d\d[a-z]{2}")
_EBML_SEGMENT = bytes.fromhex("18538067")
_EBML_NAMES = "1a45dfa3 18538067 114d9b74 1549a966 1654ae6b 1f43b675 1c53bb6b 1941a469 1043a770 1254c367"
_EBML_CLUSTER_NAMES = "ec bf e7 a7 ab a3 a0"
_EBML_ELEMENTS = [bytes.fromhex(name) for name in f"{_EBML_NAMES} {_EBML_CLUSTER_NAMES}".split()]
"""The header, a segment and what it holds, and what a cluster holds."""
_TS_SYNC = 0x47


class _Part(NamedTuple):
    header: int
    length: int | None
    """With the header. None where the writer left it open."""
    is_parent: bool = False


def is_cut_short(file: BinaryIO, demuxer: str) -> bool:
    size = file.seek(0, 2)
    if demuxer == "mpegts":
        file.seek(max(size - 204, 0))
        tail = file.read().rjust(204)
        return _TS_SYNC not in (tail[-188], tail[-204])  # the longer packets end in a checksum
    parse = {"mov": _iso_box, "matroska": _ebml_element, "avi": _riff_chunk}.get(demuxer)
    return parse is not None and _lacks_a_part(file, size, parse)


def _lacks_a_part(file: BinaryIO, size: int, parse: Callable[[bytes], _Part | None]) -> bool:
    position = promised = 0
    while position < size and promised <= size:
        file.seek(position)
        head = file.read(16)
        part = parse(head)
        if not part:
            # An unfinished download has its full size, with zeros for what is missing.
            return position < promised and head == bytes(16)
        promised = max(promised, position + (part.length or part.header))
        position += part.header if part.is_parent or not part.length else part.length
    return promised > size


def _iso_box(head: bytes) -> _Part | None:
    length = int.from_bytes(head[:4])
    if length == 1:
        length = int.from_bytes(head[8:])
    return _Part(8, length) if length and _ISO_BOXES.fullmatch(head[4:8]) else None


def _riff_chunk(head: bytes) -> _Part | None:
    if not _RIFF_CHUNKS.fullmatch(head[:4]):
        return None
    length = int.from_bytes(head[4:8], "little")
    if head.startswith((b"RIFF", b"LIST")):
        is_open = length in (0, 0xFFFFFFFF)
        return _Part(12, None if is_open else 8 + length, is_parent=head.startswith(b"RIFF"))
    return _Part(8, 8 + length + length % 2)


def _ebml_element(head: bytes) -> _Part | None:
    name = next(filter(head.startswith, _EBML_ELEMENTS), None)
    if not name:
        return None
    field = head[len(name) :].ljust(8, b"\xff")
    width = 9 - field[0].bit_length()
    is_open = (1 << 7 * width) - 1
    length, header = int.from_bytes(field[:width]) & is_open, len(name) + width
    return _Part(header, None if length == is_open else header + length, is_parent=name == _EBML_SEGMENT)
