"""The encoder's settings, read from a file, so that it writes what that file's encoder would."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....geometry import Array
from ...compiler import Program

_FRAME, _HUFFMAN_TABLE, _SCAN, _QUANTIZATION_TABLE = 0xC0, 0xC4, 0xDA, 0xDB
_DCT_GAIN = 8


@dataclass(frozen=True, eq=False)
class Template:
    header: Array
    """All that comes before the coded blocks."""
    size_offset: int
    """Where the header states height and width."""
    channels: int
    subsampled: bool
    divisors: Array
    """By component (luma, chroma) and zigzag position: half the divisor, and 2^32 over it."""
    codes: Array
    """By component, kind (DC, AC) and symbol: code << 8 | length."""

    @classmethod
    def of(cls, file: bytes) -> "Template":
        """`file` is libjpeg's, of any size: baseline, with the standard codes, and grey, 4:2:0 or 4:4:4."""
        divisors, codes = np.zeros((2, 64, 2), np.uint32), np.zeros((2, 2, 256), np.uint32)
        for marker, start, body in _segments(file):
            if marker == _QUANTIZATION_TABLE:
                steps = _DCT_GAIN * np.array(list(body[1:]))
                divisors[body[0]] = np.stack([steps // 2, -(-(1 << 32) // steps)], axis=1)
            elif marker == _HUFFMAN_TABLE:
                codes[body[0] & 15, body[0] >> 4, list(body[17:])] = list(_canonical_codes(body[1:17]))
            elif marker == _FRAME:
                size_offset, channels, subsampled = start + 1, body[5], body[7] == 0x22
        header = np.frombuffer(file, np.uint8, start + len(body))
        return cls(header, size_offset, channels, subsampled, divisors, codes)

    @property
    def program(self) -> Program:
        return Program.of("cuda/jpeg/encoder/encoder.cu", CHANNELS=self.channels, SUBSAMPLED=self.subsampled)


def _segments(file: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The marker, offset and contents of each, up to the scan's."""
    marker, end = 0, 2
    while marker != _SCAN:
        marker, start = file[end + 1], end + 4
        end += 2 + int.from_bytes(file[end + 2 : start])
        yield marker, start, file[start:end]


def _canonical_codes(counts: bytes) -> Iterator[int]:
    first = 0
    for length, count in enumerate(counts, 1):
        yield from (code << 8 | length for code in range(first, first + count))
        first = 2 * (first + count)
