"""Plain files on this machine."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from zlib_ng import zlib_ng

_BLOCK_BYTES = 8 << 20


def create(path: str, mode: int) -> int:
    """A new file, with its folders. One that is there is unlinked, so that no link is followed."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        return os.open(path, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except FileExistsError:
        os.unlink(path)
    return os.open(path, flags, mode)


def write_all(descriptor: int, data: Any) -> None:
    """`data` is a flat buffer of bytes."""
    left = memoryview(data)
    while left:
        left = left[os.write(descriptor, left) :]


def blocks(path: str, start: int = 0, length: int | None = None) -> Iterator[bytes]:
    """A file's bytes, or a range of them, a few megabytes at a time."""
    with open(path, "rb", buffering=0) as file:
        yield from read_range(
            file.fileno(), start, os.fstat(file.fileno()).st_size if length is None else length
        )


def read_range(descriptor: int, start: int, length: int) -> Iterator[bytes]:
    for offset in range(start, stop := start + length, _BLOCK_BYTES):
        yield os.pread(descriptor, min(_BLOCK_BYTES, stop - offset), offset)


def checksum(parts: Iterable[Any], crc: int = 0) -> int:
    """CRC-32, carried on from `crc`."""
    for part in parts:
        crc = zlib_ng.crc32(part, crc)
    return crc


def joined_checksum(first: int, second: int, second_length: int) -> int:
    return zlib_ng.crc32_combine(first, second, second_length)


def delete(path: str) -> None:
    """A file or a folder, if it is there."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        os.unlink(path)
