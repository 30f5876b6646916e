"""The size that a compressed picture inside a TIFF or DICOM states, by which its decoder will take memory."""

import re

Shape = tuple[int, int]
"""Height and width."""

_HEADERS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rb"\xff\xd8.*?\xff[\xc0-\xc3\xc9-\xcb\xf7]\0[\x0b\x0e\x11\x14].(?P<height>..)(?P<width>..)",
        rb"(?:\0\0\0\x0cjP  .*?)?\xff\x4f\xff\x51.{4}(?P<width>.{4})(?P<height>.{4})",
        rb"\x89PNG.{8}IHDR(?P<width>.{4})(?P<height>.{4})",
    )
]
_WEBP = re.compile(rb"RIFF.{4}WEBPVP8(.).{4}(.{10})", re.DOTALL)
_JPEG_XL = re.compile(rb"\xff\x0a|\0\0\0\x0cJXL ")


def coded_shape(code: bytes) -> Shape | None:
    """Of JPEG, JPEG-LS, JPEG 2000, JPEG XL, PNG and WebP."""
    for header in _HEADERS:
        if found := header.match(code):
            return int.from_bytes(found["height"]), int.from_bytes(found["width"])
    if found := _WEBP.match(code):
        return _of_webp(found[1], int.from_bytes(found[2], "little"))
    return _of_jpeg_xl(code) if _JPEG_XL.match(code) else None


def _of_webp(kind: bytes, bits: int) -> Shape:
    if kind == b"L":
        return (bits >> 22 & 0x3FFF) + 1, (bits >> 8 & 0x3FFF) + 1
    if kind == b"X":
        return (bits >> 56) + 1, (bits >> 32 & 0xFFFFFF) + 1
    return bits >> 64 & 0x3FFF, bits >> 48 & 0x3FFF


def _of_jpeg_xl(code: bytes) -> Shape | None:
    from . import libjxl

    info = libjxl.BasicInfo()
    with libjxl.created("Decoder") as decoder:
        decoder("SubscribeEvents", libjxl.BASIC_INFO)
        decoder("SetInput", code)
        if decoder("ProcessInput") != libjxl.BASIC_INFO:
            return None
        decoder("GetBasicInfo", info)
    return info.ysize, info.xsize
