"""Tar, and so WebDataset shards. A member's CRC is that of its header, since tar has none of the content."""

import bz2
import lzma
import posixpath
import tarfile
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import IO, Any, Self, cast
from zlib import crc32

from ...errors import PixmillError
from ...storage.store import number_for
from ..base import Fault
from .base import Archive, Entry, Member, changed, damaged, refused
from .gzip import START, GzipFile, SeekPoint
from .limits import MOST_CLIP_BYTES, MOST_RATIO

_BLOCK = tarfile.BLOCKSIZE
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7z": lzma.LZMAFile,
}
_MOST_UNSEEKABLE_BYTES = 128 << 20
"""Going back in bzip2 or xz means starting again."""
_MOST_HEADER_BYTES, _LARGEST_RECORD = 16 << 20, 1 << 20
_MOST_LINKS = 40


@dataclass(eq=False)
class Reader(Archive):
    compression: bytes = b""
    """Told by content, since browsers unzip a download and keep its name."""
    points: list[SeekPoint] = field(default_factory=lambda: [START])

    def entries(self) -> Iterator[Entry]:
        stream = self._open_for_listing()
        files: dict[str, Member | Fault] = {}
        links: dict[str, str] = {}
        with tarfile.TarFile(fileobj=cast(IO[bytes], headers := _Headers(stream)), encoding="utf-8") as tar:
            while info := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                if isinstance(stream, GzipFile) and stream.last_point is not self.points[-1]:
                    self.points.append(stream.last_point)
                name = posixpath.normpath(info.name)
                if info.issym():
                    links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), info.linkname))
                elif not info.isdir():
                    links.pop(name, None)
                    files[name] = self._member(info, headers.last, files)
                    yield info.name, files[name]
        _check_end(stream, headers.last)
        yield from ((name, _follow(name, links, files)) for name in links)

    def read(self, members: list[Member]) -> list[bytes]:
        if not self.compression:
            return list(map(_content, members, self.slices(members)))
        contents: dict[Member, bytes] = dict.fromkeys(members, b"")
        with self.cursor(lambda: _DECOMPRESSORS[self.compression](self.open())) as stream:
            for member in contents:
                point = self._point_before(member)
                if isinstance(stream, GzipFile) and not point.position <= stream.tell() <= member.start:
                    stream.jump(point)
                stream.seek(member.start)
                contents[member] = _content(member, memoryview(stream.read(member.stop - member.start)))
        return [contents[member] for member in members]

    def continues(self, run: list[Member], member: Member) -> bool:
        return bool(self.compression) or super().continues(run, member)

    def narrowed(self, members: list[Member]) -> Self:
        return replace(self, points=sorted({START, *map(self._point_before, members)}))

    def version_of(self, member: Member) -> int:
        """Shards are often written without times, so only the archive's own tells of a change."""
        return self._identity ^ member.start

    @cached_property
    def _identity(self) -> int:
        return number_for(f"{posixpath.basename(self.name)} {self.size} {self.version}")

    def _point_before(self, member: Member) -> SeekPoint:
        return self.points[bisect_right(self.points, member.start, key=attrgetter("position")) - 1]

    def _open_for_listing(self) -> Any:
        file = self.open()
        head = file.read(_BLOCK)
        file.seek(0)
        if head[:3] not in _DECOMPRESSORS or head[257:262] == b"ustar":
            return file
        self.compression = head[:3]
        stream = _DECOMPRESSORS[self.compression](file)
        if not isinstance(stream, GzipFile) and self.size > _MOST_UNSEEKABLE_BYTES:
            raise PixmillError(
                f"bzip2 and xz are read in place only up to {_MOST_UNSEEKABLE_BYTES:,} bytes; "
                "decompress it to a .tar"
            )
        return stream

    def _member(
        self, info: tarfile.TarInfo, header: bytes, earlier: dict[str, Member | Fault]
    ) -> Member | Fault:
        if info.size < 0:
            raise damaged(f"{info.name!r} has a negative size")
        if info.islnk():
            return earlier.get(posixpath.normpath(info.linkname), _NO_TARGET)
        if info.issparse():
            return refused("is stored as a sparse file; unpack the archive, or make it without --sparse")
        if not info.isreg():
            return refused("is a device or a pipe, not a file")
        if self.compression and info.size > max(MOST_CLIP_BYTES, MOST_RATIO * self.size):
            raise PixmillError(f"{info.name!r} in it inflates to {info.size:,} bytes, too many to read past")
        return Member(info.offset_data - _BLOCK, info.offset_data + info.size, info.size, crc32(header))


_NO_TARGET = refused("is a link to a file that is not in the archive")


class _Headers:
    """The stream as tarfile sees it, which would otherwise read a name of any length into memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.seek, self.tell = stream, stream.seek, stream.tell
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MOST_HEADER_BYTES:
            raise damaged(f"a header claims {size:,} bytes")
        self.last = self._stream.read(size)
        return self.last


def _check_end(stream: IO[bytes], last_block: bytes) -> None:
    """tarfile stops in silence at a cut, at a bad header and at zeros, as it does at the true end."""
    if len(last_block) < _BLOCK:
        raise damaged("its end marker is missing")
    rest = last_block + stream.read(2 * _LARGEST_RECORD)
    if rest.strip(b"\0"):
        raise damaged(f"no header at byte {stream.tell() - len(rest):,}")
    # The marker is two blocks, padded to a record: 20 blocks, unless tar was told a larger power of two.
    length, record = stream.tell(), tarfile.RECORDSIZE
    if length % record:
        record = max(record, min(length & -length, _LARGEST_RECORD))
    if len(rest) > record + _BLOCK:
        raise damaged("it ends in zeros, as an unfinished download does")


def _follow(name: str, links: dict[str, str], files: dict[str, Member | Fault]) -> Member | Fault:
    for _ in range(_MOST_LINKS):
        if name not in links:
            return files.get(name, _NO_TARGET)
        name = links[name]
    return _NO_TARGET


def _content(member: Member, stored: memoryview) -> bytes:
    if crc32(stored[:_BLOCK]) != member.check or len(stored) != _BLOCK + member.size:
        raise changed()
    return bytes(stored[_BLOCK:])
