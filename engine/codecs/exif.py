"""EXIF's directories of tags, which are TIFF's: read, and written again with each value as it was."""

import struct
from contextlib import suppress
from typing import IO, NamedTuple, TypeAlias

import numpy as np

from .picture import Data

BYTE, SHORT, LONG = 1, 3, 4
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965
_INNER = {0: (EXIF, GPS), EXIF: (INTEROPERABILITY,)}
"""For a directory's tag, those in it that point at further directories."""
_NUMBERS = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "i4"}
_NUMBERS |= {11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8", 129: "u1"}
_FRACTIONS, _LONG8 = (5, 10), 16
_EMPTY = b"II*\0\0\0\0\0"


class Field(NamedTuple):
    type: int
    numbers: np.typing.NDArray[np.generic]
    """Two for each fraction."""

    @classmethod
    def of(cls, type: int, *numbers: int) -> "Field":
        return cls(type, np.array(numbers, _NUMBERS[type]))


Directory: TypeAlias = dict[int, "Field | Directory"]


class _Layout:
    """Of classic TIFF or BigTIFF, in either byte order."""

    def __init__(self, head: bytes) -> None:
        self.order = {b"II": "<", b"MM": ">"}[head[:2]]
        count, pointer, self.first_link = ("Q", "Q", 8) if b"+" in head[2:4] else ("H", "I", 4)
        self.count, self.pointer = struct.Struct(self.order + count), struct.Struct(self.order + pointer)
        self.entry = struct.Struct(f"{self.order}HH{pointer}{self.pointer.size}s")

    def pack(self, directory: Directory, at: int) -> tuple[bytes, list[bytes]]:
        """The values that need room of their own from the even offset `at`, and the entries."""
        values, entries = bytearray(), []
        for tag, field in sorted(directory.items()):
            if isinstance(field, dict):
                inner_values, inner_entries = self.pack(field, at + len(values))
                values += inner_values
                field = Field.of(LONG if self.pointer.size == 4 else _LONG8, at + len(values))
                values += self.table(inner_entries, bytes(self.pointer.size))
            value = field.numbers.astype(self.order + _NUMBERS[field.type]).tobytes()
            if len(value) > self.pointer.size:
                offset = at + len(values)
                values += value + bytes(len(value) % 2)
                value = self.pointer.pack(offset)
            count = len(field.numbers) // (2 if field.type in _FRACTIONS else 1)
            entries.append(self.entry.pack(tag, field.type, count, value))
        return bytes(values), entries

    def table(self, entries: list[bytes], link: bytes) -> bytes:
        return b"".join([self.count.pack(len(entries)), *entries, link])


def read_directory(data: Data) -> Directory:
    """The first of an EXIF block or a TIFF file. What is damaged is left out."""
    try:
        layout = _Layout(data[:4])
        return _directory(data, layout, layout.pointer.unpack_from(data, layout.first_link)[0], 0)
    except (KeyError, struct.error):
        return {}


def _directory(data: Data, layout: _Layout, at: int, own_tag: int) -> Directory:
    directory: Directory = {}
    start, room = at + layout.count.size, len(data)
    entries = data[start : start + layout.entry.size * layout.count.unpack_from(data, at)[0]]
    for tag, type, count, value in layout.entry.iter_unpack(entries):
        with suppress(LookupError, ValueError, OverflowError, struct.error):
            dtype = np.dtype(layout.order + _NUMBERS[type])
            count *= 2 if type in _FRACTIONS else 1
            size = count * dtype.itemsize
            if size > room or tag in directory:  # values that overlap could make any amount of a small file
                continue
            if size > len(value):
                (offset,) = layout.pointer.unpack(value)
                value, room = data[offset : offset + size], room - size
            numbers = np.frombuffer(value, dtype, count)
            directory[tag] = Field(type, numbers)
            if tag in _INNER.get(own_tag, ()):
                del directory[tag]
                directory[tag] = _directory(data, layout, int(numbers[0]), tag)
    return directory


def exif_block(directory: Directory) -> bytes:
    layout = _Layout(_EMPTY)
    values, entries = layout.pack(directory, len(_EMPTY))
    return (
        _EMPTY[:4] + layout.pointer.pack(len(_EMPTY) + len(values)) + values + layout.table(entries, bytes(4))
    )


def add_to_tiff(file: IO[bytes], directory: Directory) -> None:
    """Give the first page of a finished file those tags that it lacks, in a new directory at the end."""
    file.seek(0)
    head = file.read(16)
    layout = _Layout(head)
    file.seek(layout.pointer.unpack_from(head, layout.first_link)[0])
    (count,) = layout.count.unpack(file.read(layout.count.size))
    entries = [file.read(layout.entry.size) for _ in range(count)]
    link, present = file.read(layout.pointer.size), {layout.entry.unpack(entry)[0] for entry in entries}
    file.write(bytes(file.seek(0, 2) % 2))
    values, added = layout.pack({tag: directory[tag] for tag in directory.keys() - present}, file.tell())
    file.write(values)
    table_at = file.tell()
    file.write(layout.table(sorted(entries + added, key=layout.entry.unpack), link))
    file.seek(layout.first_link)
    file.write(layout.pointer.pack(table_at))
