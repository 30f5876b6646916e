"""The chunks and boxes that image files are made of."""

import struct
from collections.abc import Iterator

from zlib_ng.zlib_ng import crc32

from .picture import damaged, truncated

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name and content. Damaged metadata is passed over, as viewers do."""
    view, at, name = memoryview(data), len(PNG_SIGNATURE), b""
    while name != b"IEND":
        name, stop = data[at + 4 : at + 8], at + 8 + int.from_bytes(data[at : at + 4])
        if stop + 4 > len(data):
            raise truncated("PNG")
        if crc32(view[at + 4 : stop]) == int.from_bytes(data[stop : stop + 4]):
            yield name, view[at + 8 : stop]
        elif not name[:1].islower() or name in (b"tRNS", b"acTL", b"fcTL", b"fdAT"):
            raise damaged("PNG", f"the checksum of the chunk at byte {at} is wrong")
        at = stop + 4


def png_chunk(name: bytes, content: bytes | memoryview) -> bytes:
    checksum = crc32(content, crc32(name))
    return b"".join([len(content).to_bytes(4), name, content, checksum.to_bytes(4)])


def riff_chunks(data: bytes | memoryview, at: int = 12) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name and content, in a WebP file or, from `at`, in one of its frames."""
    view = memoryview(data)
    while at + 8 <= len(view):
        name, length = struct.unpack_from("<4sI", view, at)
        yield name, view[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def riff_chunk(name: bytes, content: bytes | memoryview) -> bytes:
    return b"".join([name, len(content).to_bytes(4, "little"), content, bytes(len(content) % 2)])


def boxes(view: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's name and content, in HEIF, JP2 or JPEG XL. One of length 0 runs to the end."""
    while len(view) >= 8:
        length, start = int.from_bytes(view[:4]) or len(view), 8
        if length == 1:
            length, start = int.from_bytes(view[8:16]), 16
        if length < start:
            return
        yield bytes(view[4:8]), view[start:length]
        view = view[length:]


def box(name: bytes, content: bytes | memoryview) -> bytes:
    length = 8 + len(content)
    head = struct.pack(">I4s", length, name) if length < 2**32 else struct.pack(">I4sQ", 1, name, length + 8)
    return head + content
