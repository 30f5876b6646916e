"""The file formats, and what each can hold."""

from dataclasses import dataclass

from ..errors import unknown


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    alpha: bool = False
    grey: bool = False
    frames: bool = False
    """Whether one file holds several frames or pages."""
    video: bool = False
    max_side: int = 2**31 - 1

    @property
    def suffix(self) -> str:
        """The suffix of a file converted to this format."""
        return self.suffixes[0]


JPG = Format("jpg", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), grey=True, max_side=65500)
PNG = Format("png", (".png", ".apng"), alpha=True, grey=True, frames=True)
WEBP = Format("webp", (".webp",), alpha=True, frames=True, max_side=16383)
TIFF = Format("tiff", (".tiff", ".tif"), alpha=True, grey=True, frames=True)
BMP = Format("bmp", (".bmp",), grey=True)
GIF = Format("gif", (".gif",), alpha=True, frames=True, max_side=65535)
AVIF = Format("avif", (".avif",), alpha=True, grey=True, frames=True, max_side=32768)
HEIC = Format("heic", (".heic", ".heif", ".hif"), alpha=True, grey=True, frames=True, max_side=16384)
NPY = Format("npy", (".npy",), alpha=True, grey=True, frames=True)
CSV = Format("csv", (".csv",))
GATHERING = (AVIF, HEIC)
"""Their encoders need all frames in memory."""

FORMATS = {
    format.name: format
    for format in (
        *(JPG, PNG, WEBP, TIFF, BMP, GIF, AVIF, HEIC, NPY, CSV),
        Format("mp4", (".mp4", ".m4v"), frames=True, video=True),
        Format("mov", (".mov",), frames=True, video=True),
        Format("mkv", (".mkv",), frames=True, video=True),
        Format("webm", (".webm",), frames=True, video=True),
        Format("avi", (".avi",), frames=True, video=True),
        Format("ts", (".ts", ".mts", ".m2ts"), frames=True, video=True),
    )
}
_BY_SUFFIX = {suffix: format for format in FORMATS.values() for suffix in format.suffixes}


def format_of(name: str) -> Format | None:
    """The format that a file's name claims."""
    return _BY_SUFFIX.get(name[name.rfind(".") :].lower())


def find_format(word: str) -> Format:
    """The format that a user names, by its name or any of its suffixes."""
    if format := _BY_SUFFIX.get("." + word.lower().removeprefix(".")):
        return format
    raise unknown("format", word, FORMATS)
