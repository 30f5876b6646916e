"""The items of an AVIF or HEIC: how the primary one is cropped and turned, and mending their index."""

import re
import struct
from collections.abc import Iterator
from fractions import Fraction

from .cicp import stated_peak
from .containers import box, boxes
from .picture import Size

_BY_MIRROR = {None: (1, 8, 3, 6), 0: (4, 5, 2, 7), 1: (2, 7, 4, 5)}
"""EXIF's orientation for each number of quarter turns to the left, which come before the mirror."""
_PICTURE_ITEM = re.compile(rb"infe\x02\0\0\0(..)\0\0(?:av01|hvc1|grid|iovl|iden)", re.DOTALL)
"""The entry of one that is not hidden."""
_PARTS = (b"thmb", b"auxl")
_ESSENTIAL = 0x8000


class Items:
    """What the `meta` box says. Nothing, if there is none."""

    def __init__(self, data: bytes) -> None:
        self._data, self._top = data, dict(reversed(list(boxes(memoryview(data)))))
        self._meta = list(boxes(self._top.get(b"meta", memoryview(b""))[4:]))
        self._properties = list(boxes(dict(self._meta).get(b"iprp", memoryview(b""))))
        self._associations: dict[int, list[int]] = {}
        for name, content in self._properties:
            for item, indices in _associations(content) if name == b"ipma" else ():
                self._associations.setdefault(item, []).extend(indices)
        stated = dict(self._meta).get(b"pitm")
        self.primary = int.from_bytes(stated[4:]) if stated else self._first_picture()
        listed = dict(enumerate(boxes(dict(self._properties).get(b"ipco", memoryview(b""))), 1))
        own = (index & ~_ESSENTIAL for index in self._associations.get(self.primary, ()))
        of_primary = [listed[index] for index in own if index in listed]
        self._of_primary = dict(of_primary)
        self._colors = {bytes(content[:4]): content[4:] for name, content in of_primary if name == b"colr"}

    def _first_picture(self) -> int:
        """That is no thumbnail or transparency of another. 0 if there is none."""
        meta = dict(self._meta)
        references = meta.get(b"iref", memoryview(bytes(4)))
        size = 4 if references[0] else 2
        parts = {int.from_bytes(content[:size]) for name, content in boxes(references[4:]) if name in _PARTS}
        pictures = map(int.from_bytes, _PICTURE_ITEM.findall(meta.get(b"iinf", b"")))
        return next((item for item in pictures if item not in parts), 0)

    @property
    def is_only_a_sequence(self) -> bool:
        return not self.primary and b"moov" in self._top

    @property
    def codec(self) -> bytes:
        """The primary item's type."""
        entry = rb"infe\x02...%b\0\0(....)" % re.escape((self.primary & 0xFFFF).to_bytes(2))
        found = re.search(entry, dict(self._meta).get(b"iinf", b""), re.DOTALL)
        return found[1] if found else b""

    @property
    def orientation(self) -> int:
        """These properties alone turn the picture, whatever its EXIF says."""
        turn, mirror = self._of_primary.get(b"irot"), self._of_primary.get(b"imir")
        return _BY_MIRROR[mirror[0] & 1 if mirror else None][turn[0] & 3 if turn else 0]

    @property
    def code_points(self) -> tuple[int, int, float | None]:
        """The primaries and the transfer function, which are 0 if unstated, and the peak in nits."""
        nclx, found = self._colors.get(b"nclx", b""), self._of_primary
        peak = stated_peak(found.get(b"clli", b"")[:2], found.get(b"mdcv", b""), unit=1)
        return int.from_bytes(nclx[:2]), int.from_bytes(nclx[2:4]), peak

    def crop(self, size: Size) -> tuple[slice, slice]:
        """The rows and columns of the stored pixels that show. As in browsers, all if it does not fit."""
        try:
            numbers = struct.unpack(">4IiIiI", self._of_primary[b"clap"])
            width, height, right, down = map(Fraction, numbers[::2], numbers[1::2])
        except (KeyError, ZeroDivisionError, struct.error):
            return slice(None), slice(None)
        left, top = (size[0] - width) / 2 + right, (size[1] - height) / 2 + down
        if min(width, height) < 1 or not (0 <= left <= size[0] - width and 0 <= top <= size[1] - height):
            return slice(None), slice(None)
        return slice(int(top), int(top) + int(height)), slice(int(left), int(left) + int(width))

    def mended(self) -> bytes:
        """The file with a primary item and a single `ipma` box, which decoders insist on."""
        is_split = sum(name == b"ipma" for name, _ in self._properties) > 1
        if not self.primary or (b"pitm" in dict(self._meta) and not is_split):
            return self._data
        entries = [
            struct.pack(f">IB{len(indices[:255])}H", item, len(indices[:255]), *indices[:255])
            for item, indices in sorted(self._associations.items())
        ]
        ipma = box(b"ipma", b"".join([b"\1\0\0\1", len(entries).to_bytes(4), *entries]))
        properties = b"".join(box(*each) for each in self._properties if each[0] != b"ipma") + ipma
        meta = dict(self._meta) | {b"pitm": b"\1\0\0\0" + self.primary.to_bytes(4), b"iprp": properties}
        return _with_last_meta(self._data, bytes(4) + b"".join(box(*each) for each in meta.items()))


def _associations(ipma: memoryview) -> Iterator[tuple[int, list[int]]]:
    """Each item with the indices of its properties, in their 16-bit form."""
    item_size, index_size, at = 4 if ipma[0] else 2, 2 if ipma[3] & 1 else 1, 8
    for _ in range(int.from_bytes(ipma[4:8])):
        item, count, start = (
            int.from_bytes(ipma[at : at + item_size]),
            ipma[at + item_size],
            at + item_size + 1,
        )
        at = start + count * index_size
        if index_size == 2:
            yield item, list(struct.unpack(f">{count}H", ipma[start:at]))
        else:
            yield item, [(index & 0x80) << 8 | index & 0x7F for index in ipma[start:at]]


def _with_last_meta(data: bytes, meta: bytes) -> bytes:
    """The old one becomes free space, since pixels are found by their offsets in the file."""
    file, at = bytearray(data), 0
    for name, content in boxes(memoryview(data)):
        stated = int.from_bytes(data[at : at + 4])
        length = len(content) + (16 if stated == 1 else 8)
        file[at : at + 8] = (stated or length).to_bytes(4) + (b"free" if name == b"meta" else name)
        at += length
    return bytes(file[:at]) + box(b"meta", meta)
