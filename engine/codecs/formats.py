"""The file formats: how each is known, what it can hold, and which module reads and writes it."""

import re
from dataclasses import dataclass, replace
from typing import Any

from ..errors import unknown

ALL_TYPES = ("uint8", "int8", "uint16", "int16", "int32", "float16", "float32")
_UNSIGNED, _FLOATS = ("uint8", "uint16"), ("float16", "float32")
HEAD_BYTES = 512
"""Enough to tell any format."""


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    suffixes: tuple[str, ...]
    codec: str = ""
    """Its module in this package, which is a `stills.Codec`."""
    signature: bytes | None = None
    """A regular expression for how its files begin."""
    trusts_suffix: bool = False
    """Whether a file may lack the signature, and is then known by its name."""
    extra: str = ""
    """The extra of pixmill that its codec needs."""
    written_as: str = ""
    """For a format that is only read: the name of the one that its results get by default."""

    types: tuple[str, ...] = ("uint8",)
    alpha: bool = False
    grey: bool = False
    rgb: bool = True
    bands: bool = False
    """Whether it holds any number of channels, and tells them from transparency."""
    frames: bool = False
    """Whether one file holds several frames or pages."""
    profile: bool = False
    metadata: bool = False
    """Whether it holds EXIF and XMP."""
    lossy: bool = False
    """Whether --quality matters to it."""
    video: bool = False
    max_side: int = 2**31 - 1

    @property
    def suffix(self) -> str:
        """The suffix of a file converted to this format."""
        return self.suffixes[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """There is one of each in a process, so that comparing them is quick."""
        return find_format, (self.suffix,)


def _video(name: str, *suffixes: str, alpha: bool = False) -> Format:
    return Format(name, suffixes, alpha=alpha, frames=True, lossy=True, video=True)


JPG = Format(
    "jpg",
    (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "jpeg",
    rb"\xff\xd8\xff",
    grey=True,
    profile=True,
    metadata=True,
    lossy=True,
    max_side=65500,
)
PNG = Format(
    "png",
    (".png", ".apng"),
    "png",
    rb"\x89PNG\r\n\x1a\n",
    types=_UNSIGNED,
    alpha=True,
    grey=True,
    frames=True,
    profile=True,
    metadata=True,
)
WEBP = Format(
    "webp",
    (".webp",),
    "webp",
    rb"RIFF....WEBP",
    alpha=True,
    frames=True,
    profile=True,
    metadata=True,
    lossy=True,
    max_side=16383,
)
TIFF = Format(
    "tiff",
    (".tiff", ".tif"),
    "tiff",
    rb"II[*+]\0|MM\0[*+]",
    types=ALL_TYPES,
    bands=True,
    alpha=True,
    grey=True,
    frames=True,
    profile=True,
    metadata=True,
)
BMP = Format("bmp", (".bmp",), "bmp", rb"BM.{12}[\x0c-\x7c]\0\0\0", grey=True)
GIF = Format("gif", (".gif",), "gif", rb"GIF8[79]a", alpha=True, frames=True, max_side=65535)
AVIF = Format(
    "avif",
    (".avif",),
    "heif",
    rb"....ftyp(....){0,8}avi[fs]",
    alpha=True,
    grey=True,
    frames=True,
    profile=True,
    metadata=True,
    lossy=True,
    max_side=32768,
)
HEIC = Format(
    "heic",
    (".heic", ".heif", ".hif"),
    "heif",
    rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    alpha=True,
    grey=True,
    frames=True,
    profile=True,
    metadata=True,
    lossy=True,
    max_side=16384,
)
JXL = Format(
    "jxl",
    (".jxl",),
    "jpegxl",
    rb"\xff\x0a|\0\0\0\x0cJXL \r\n",
    types=_UNSIGNED + _FLOATS,
    alpha=True,
    grey=True,
    frames=True,
    profile=True,
    metadata=True,
    lossy=True,
)
J2K = Format(
    "j2k",
    (".j2k", ".j2c", ".jpc"),
    "jpeg2000",
    rb"\xff\x4f\xff\x51",
    types=(*_UNSIGNED, "int8", "int16"),
    grey=True,
    bands=True,
)
JP2 = replace(
    J2K,
    name="jp2",
    suffixes=(".jp2", ".jpf", ".jpx"),
    signature=rb"\0\0\0\x0cjP  \r\n",
    alpha=True,
    profile=True,
)
EXR = Format("exr", (".exr",), "exr", rb"v/1\x01", types=_FLOATS, alpha=True, grey=True, bands=True)
TGA = Format("tga", (".tga",), "tga", trusts_suffix=True, alpha=True, grey=True, max_side=65535)
PNM = Format("pnm", (".pnm",), "pnm", rb"P[1-6][\s#]", types=_UNSIGNED, grey=True)
PPM = Format("ppm", (".ppm",), "pnm", types=_UNSIGNED)
PGM = Format("pgm", (".pgm",), "pnm", types=_UNSIGNED, grey=True, rgb=False)
PBM = Format("pbm", (".pbm",), "pnm", written_as="pgm")
PAM = Format("pam", (".pam",), "pnm", rb"P7\r?\n", types=_UNSIGNED, alpha=True, grey=True, bands=True)
PFM = Format("pfm", (".pfm",), "pnm", rb"P[fF]\s", types=("float32",), grey=True)
NPY = Format(
    "npy", (".npy",), "arrays", rb"\x93NUMPY", types=ALL_TYPES, alpha=True, grey=True, bands=True, frames=True
)
NIFTI = Format(
    "nii",
    (".nii",),
    "nifti",
    rb".{344}n\+1\0|....n\+2\0",
    trusts_suffix=True,
    extra="medical",
    types=tuple(name for name in ALL_TYPES if name != "float16"),
    alpha=True,
    grey=True,
    bands=True,
    frames=True,
)
NIFTI_GZ = replace(NIFTI, name="nii.gz", suffixes=(".nii.gz",), signature=None)
DICOM = Format(
    "dcm",
    (".dcm", ".dicom"),
    "dicom",
    rb".{128}DICM",
    trusts_suffix=True,
    extra="medical",
    written_as="tiff",
    frames=True,
)
CSV = Format("csv", (".csv",))
GATHERING = (AVIF, HEIC)
"""Their encoders need all frames in memory."""

_STILLS = (
    *(JPG, PNG, WEBP, DICOM, TIFF, BMP, GIF, AVIF, HEIC, NPY, NIFTI, NIFTI_GZ),
    *(JXL, JP2, J2K, EXR, TGA, PNM, PPM, PGM, PBM, PAM, PFM),
)
"""Of two signatures that a file matches, the earlier counts."""
_VIDEOS = (
    _video("mp4", ".mp4", ".m4v"),
    _video("mov", ".mov"),
    _video("mkv", ".mkv"),
    _video("webm", ".webm", alpha=True),
    _video("avi", ".avi"),
    _video("ts", ".ts", ".mts", ".m2ts"),
    _video("3gp", ".3gp"),
    _video("flv", ".flv"),
    _video("mpg", ".mpg", ".mpeg"),
    _video("wmv", ".wmv"),
)
FORMATS = {format.name: format for format in (*_STILLS, CSV, *_VIDEOS)}
_BY_SUFFIX = {suffix: format for format in FORMATS.values() for suffix in format.suffixes}
_SIGNATURES = {format: re.compile(format.signature, re.DOTALL) for format in _STILLS if format.signature}


def split_suffix(name: str) -> tuple[str, str]:
    """A name's stem and suffix. A format's suffix of two parts, such as `.nii.gz`, stays whole."""
    stem, dot, last = name.rpartition(".")
    if not dot or "/" in last:
        return name, ""
    if "." in stem and (both := name[stem.rfind(".") :]).lower() in _BY_SUFFIX:
        return name[: -len(both)], both
    return stem, dot + last


def format_of(name: str) -> Format | None:
    """The format that a file's name claims."""
    return _BY_SUFFIX.get(split_suffix(name)[1].lower())


def signed_format(head: bytes) -> Format | None:
    """The format of pictures that a file's first bytes claim."""
    for format, signature in _SIGNATURES.items():
        if signature.match(head):
            return format
    return None


def find_format(word: str) -> Format:
    """The format that a user names, by its name or any of its suffixes."""
    if format := _BY_SUFFIX.get("." + word.lower().removeprefix(".")):
        return format
    raise unknown("format", word, (name for name, format in FORMATS.items() if not format.written_as))
