"""Whether a file is a clip or a picture, since its suffix may be wrong."""

import re

from . import arrays, jpeg
from .containers import HEAD_BYTES, signed_format

_VIDEO = re.compile(rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI |G.{187}G|....G.{191}G", re.DOTALL)
"""MP4 and MOV, MKV and WebM, AVI, TS and M2TS."""


def is_clip(path: str) -> bool:
    """For a file with a video's suffix. A download named .mp4 may well be a GIF."""
    with open(path, "rb") as file:
        return not _is_picture(file.read(HEAD_BYTES))


def holds_video(data: bytes) -> bool:
    """For a file with a picture's suffix. A download named .gif may well be an MP4."""
    return bool(_VIDEO.match(data)) and not _is_picture(data)


def _is_picture(data: bytes) -> bool:
    return data.startswith((jpeg.SIGNATURE, arrays.SIGNATURE)) or bool(signed_format(data))
