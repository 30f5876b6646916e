"""Zip. zipfile lists it; a member is inflated here, from its own bytes and never past its stated size."""

import bz2
import lzma
import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from stat import S_ISLNK

from zlib_ng import zlib_ng

from ..base import Fault
from .base import Archive, Entry, Member, damaged, refused

_ENCRYPTED, _UTF8 = 1, 1 << 11
_UNICODE_PATH = 0x7075
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_MOST_HEADER_BYTES = _LOCAL_HEADER.size + 2 * 0xFFFF


class Reader(Archive):
    def entries(self) -> Iterator[Entry]:
        with zipfile.ZipFile(self.open()) as archive:
            infos = archive.infolist()
        starts = sorted({info.header_offset for info in infos})
        if len(starts) < len(infos) or not all(0 <= start < self.size for start in starts):
            raise damaged("its members overlap, or lie outside it")
        stops = dict(pairwise([*starts, self.size]))
        for info in infos:
            # Some Windows programs write their own separator.
            if not (name := _name(info).replace("\\", "/")).endswith("/"):
                yield name, _member(info, stops[info.header_offset])

    def read(self, members: list[Member]) -> list[bytes]:
        return list(map(_content, members, self.slices(members)))

    def packed_size(self, member: Member) -> int:
        return member.stop - member.start


def _name(info: zipfile.ZipInfo) -> str:
    """Without the flag it should be CP437, but macOS and Linux write UTF-8 all the same."""
    if info.flag_bits & _UTF8:
        return info.orig_filename
    stored, extra = info.orig_filename.encode("cp437"), info.extra
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH and extra[5:9] == struct.pack("<I", zlib_ng.crc32(stored)):
            stored = extra[9 : 4 + length]
            break
        extra = extra[4 + length :]
    with suppress(UnicodeError):
        return stored.decode()
    return info.orig_filename


def _member(info: zipfile.ZipInfo, next_start: int) -> Member | Fault:
    if info.flag_bits & _ENCRYPTED:
        return refused("is encrypted; unpack the archive with its password")
    if info.compress_type not in _METHODS:
        method = zipfile.compressor_names.get(info.compress_type, info.compress_type)  # type: ignore[attr-defined]
        return refused(f"is compressed by method {method}, which is not read; unpack the archive")
    if S_ISLNK(info.external_attr >> 16):
        return refused("is a link; unpack the archive, or make it without links")
    packed = min(info.compress_size, 2 * info.file_size)  # any more cannot be right, and is not read
    stop = min(next_start, info.header_offset + _MOST_HEADER_BYTES + packed)
    return Member(info.header_offset, stop, info.file_size, info.CRC, info.compress_type)


def _content(member: Member, stored: memoryview) -> bytes:
    signature, name_length, extra_length = _LOCAL_HEADER.unpack_from(stored)
    if signature != b"PK\3\4":
        raise damaged("this member's header is missing")
    content = _inflated(stored[_LOCAL_HEADER.size + name_length + extra_length :], member)
    if len(content) != member.size:
        raise damaged(f"this member does not have the {member.size:,} bytes that it states")
    if zlib_ng.crc32(content) != member.check:
        raise damaged("this member fails its CRC")
    return content


def _inflated(packed: memoryview, member: Member) -> bytes:
    most = member.size + 1
    match member.kind:
        case zipfile.ZIP_DEFLATED:
            return zlib_ng.decompressobj(-15).decompress(packed, most)
        case zipfile.ZIP_BZIP2:
            return bz2.BZ2Decompressor().decompress(packed, most)
        case zipfile.ZIP_LZMA:  # a .lzma file has the same five bytes of settings, and then the size
            header = bytes(packed[4:9]) + struct.pack("<q", -1)
            return lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(header + packed[9:], member.size)
    return bytes(packed[: member.size])
