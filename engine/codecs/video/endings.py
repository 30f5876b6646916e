"""Whether a clip's file is all there. Demuxers take a cut for the end, but each part states its length."""

import re
import struct
from collections.abc import Callable
from functools import partial
from typing import BinaryIO, NamedTuple
from uuid import UUID

from . import iso_boxes

_RIFF_CHUNKS = re.compile(rb"RIFF|LIST|JUNK|idx1|ix\d\d|\d\d[a-z]{2}")
_EBML_SEGMENT, _EBML_CLUSTER = bytes.fromhex("18538067"), bytes.fromhex("1f43b675")
_EBML_NAMES = "1a45dfa3 18538067 114d9b74 1549a966 1654ae6b 1f43b675 1c53bb6b 1941a469 1043a770 1254c367"
_EBML_CLUSTER_NAMES = "ec bf e7 a7 ab a3 a0"
_EBML_ELEMENTS = [bytes.fromhex(name) for name in f"{_EBML_NAMES} {_EBML_CLUSTER_NAMES}".split()]
"""The header, a segment and what it holds, and what a cluster holds."""
_TS_SYNC = 0x47
_PS_START = re.compile(rb"\0\0\x01[\xb9-\xff]")
_PS_TAIL = 1 << 18
"""Several of the longest packets."""
_PS_END, _SECTOR = b"\0\0\1\xb9", 2048
_ASF_HEADER = UUID("75b22630-668e-11cf-a6d9-00aa0062ce6c").bytes_le
_ASF_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_ASF_DATA = UUID("75b22636-668e-11cf-a6d9-00aa0062ce6c").bytes_le
_ASF_DATA_HEADER = struct.Struct("<16sQ16xQ2x")
"""Its name, its length and the number of its packets."""
_FLV_FILE_SIZE = re.compile(rb"\0\x08filesize\0(.{8})", re.DOTALL)
_FLV_TAGS = (8, 9, 18)
"""Sound, video and script."""


class _Part(NamedTuple):
    header: int
    length: int | None
    """With the header. None where the writer left it open."""
    is_parent: bool = False
    is_list: bool = False
    """Of so many parts that they are walked only at the end of the file."""
    is_index: bool = False
    """Whose entries are never zeros."""


def is_cut_short(file: BinaryIO, demuxer: str) -> bool:
    checks: dict[str, Callable[[BinaryIO, int], bool]] = {
        "mov": iso_boxes.is_cut_short,
        "matroska": partial(_lacks_a_part, _ebml_element),
        "avi": partial(_lacks_a_part, _riff_chunk),
        "mpegts": _is_ts_cut,
        "mpeg": _is_ps_cut,
        "asf": _is_asf_cut,
        "flv": _is_flv_cut,
    }
    return demuxer in checks and checks[demuxer](file, file.seek(0, 2))


def is_any_cut_short(file: BinaryIO) -> bool:
    """For a file of no known demuxer. These tell their own files from others."""
    is_program = _read(file, 0, 4) == b"\0\0\1\xba"
    demuxers = ["mpeg"] if is_program else ["mov", "matroska", "avi", "asf", "flv"]
    return any(is_cut_short(file, demuxer) for demuxer in demuxers)


def _read(file: BinaryIO, position: int, length: int) -> bytes:
    file.seek(position)
    return file.read(length)


def _is_ts_cut(file: BinaryIO, size: int) -> bool:
    tail = _read(file, max(size - 204, 0), 204).rjust(204)
    return _TS_SYNC not in (tail[-188], tail[-204])  # the longer packets end in a checksum


def _is_ps_cut(file: BinaryIO, size: int) -> bool:
    """Packets are small and many, so only the last ones are walked."""
    start = max(size - _PS_TAIL, 0)
    tail = _read(file, start, _PS_TAIL)
    if not any(tail[-_SECTOR:]):  # more than fills up a disc's sector
        return not tail.rstrip(b"\0").endswith(_PS_END)
    first = _PS_START.search(tail)
    return first is not None and _lacks_a_part(_ps_packet, file, size, start + first.start())


def _is_asf_cut(file: BinaryIO, size: int) -> bool:
    """Its packets are of one length, and none begins with zeros."""
    head = _read(file, 0, 24)
    if not head.startswith(_ASF_HEADER):
        return False
    data = int.from_bytes(head[16:], "little")
    if (first := data + _ASF_DATA_HEADER.size) > size:
        return True
    name, length, packets = _ASF_DATA_HEADER.unpack(_read(file, data, _ASF_DATA_HEADER.size))
    if name != _ASF_DATA or not packets or (stop := data + length) <= first:  # a broadcast states no length
        return False
    if stop > size or not any(_read(file, stop - (stop - first) // packets, 16)):
        return True
    stated_size = _read(file, 0, min(data, 1 << 16)).partition(_ASF_PROPERTIES)[2][24:32]
    return int.from_bytes(stated_size, "little") > stop and _read(file, stop, 16) == bytes(16)  # its index


def _is_flv_cut(file: BinaryIO, size: int) -> bool:
    """Each tag has its length both before and after it."""
    head = _read(file, 0, 4096)
    if not head.startswith(b"FLV"):
        return False
    if (stated := _FLV_FILE_SIZE.search(head)) and struct.unpack(">d", stated[1])[0] > size:
        return True
    position = int.from_bytes(head[5:9]) + 4
    while position < size:
        head = _read(file, position, 4).ljust(4, b"\0")
        if head[0] not in _FLV_TAGS:
            return not any(_read(file, position - 4, 16))
        position += 11 + int.from_bytes(head[1:]) + 4
    return position - 4 > size


def _lacks_a_part(
    parse: Callable[[bytes], _Part | None], file: BinaryIO, size: int, position: int = 0
) -> bool:
    """An unfinished download has its full size, with zeros for what is missing."""
    promised, is_live = 0, False
    while position < size and promised <= size:
        head = _read(file, position, 16)
        part = parse(head)
        if not part:
            return (is_live or position < promised) and head == bytes(16)
        stop = position + (part.length or part.header)
        if part.is_index and _read(file, stop - 16, 16) == bytes(16):
            return True
        promised, is_live = max(promised, stop), is_live or (part.is_parent and not part.length)
        position = position + part.header if part.is_parent or (part.is_list and stop == size) else stop
    return promised > size


def _ps_packet(head: bytes) -> _Part | None:
    if not _PS_START.match(head):
        return None
    head = head.ljust(16, b"\0")
    if head[3] == 0xB9:  # the end of a program
        return _Part(4, None)
    if head[3] == 0xBA:  # a pack's header, of MPEG-2 or MPEG-1
        return _Part(14 + head[13] % 8 if head[4] >> 6 == 1 else 12, None)
    return _Part(6, 6 + int.from_bytes(head[4:6]))


def _riff_chunk(head: bytes) -> _Part | None:
    if not _RIFF_CHUNKS.fullmatch(head[:4]):
        return None
    length = int.from_bytes(head[4:8], "little")
    if head.startswith((b"RIFF", b"LIST")):
        is_open = length in (0, 0xFFFFFFFF)
        return _Part(12, None if is_open else 8 + length, is_parent=head.startswith(b"RIFF"))
    return _Part(8, 8 + length + length % 2, is_index=head.startswith(b"idx1"))


def _ebml_element(head: bytes) -> _Part | None:
    name = next(filter(head.startswith, _EBML_ELEMENTS), None)
    if not name:
        return None
    field = head[len(name) :].ljust(8, b"\xff")
    width = 9 - field[0].bit_length()
    is_open = (1 << 7 * width) - 1
    length, header = int.from_bytes(field[:width]) & is_open, len(name) + width
    whole = None if length == is_open else header + length
    return _Part(header, whole, is_parent=name == _EBML_SEGMENT, is_list=name == _EBML_CLUSTER)
