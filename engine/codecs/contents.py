"""What a file holds, where that is not what its suffix says."""

import re

from ..errors import PixmillError
from .formats import HEAD_BYTES, signed_format

_VIDEO = re.compile(
    rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI |G.{187}G|....G.{191}G"
    rb"|FLV\x01|\0\0\x01[\xb3\xba]|0&\xb2u",
    re.DOTALL,
)
"""MP4, MOV and 3GP; MKV and WebM; AVI; TS; M2TS; FLV; MPEG; WMV."""
_IMPOSTORS = {
    "the file is empty": rb"\Z",
    "not an image but a web page or XML, as a failed download leaves": rb"(\xef\xbb\xbf)?\s*<",
    "not an image but a Git LFS pointer; run git lfs pull": rb"version https://git-lfs",
    "JPEG XL and JPEG 2000 are not supported; convert it to PNG": rb"\xff\x0a|\0\0\0\x0c(JXL |jP  )",
}


def is_clip(path: str) -> bool:
    """For a file with a video's suffix. A download named .mp4 may well be a GIF."""
    with open(path, "rb") as file:
        return not signed_format(file.read(HEAD_BYTES))


def holds_video(head: bytes) -> bool:
    """For a file with a picture's suffix. A download named .gif may well be an MP4."""
    return bool(_VIDEO.match(head)) and not signed_format(head)


def unreadable(head: bytes) -> PixmillError | None:
    """The error for a file of a known kind that is not read."""
    for cause, signature in _IMPOSTORS.items():
        if re.match(signature, head, re.DOTALL):
            return PixmillError(cause)
    return None
