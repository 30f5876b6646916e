"""Sound files that are not read. To a decoder they look damaged, which would have users fetch them again."""

import re
from typing import BinaryIO
from uuid import UUID

from ...errors import PixmillError

_HEAD_BYTES = 1 << 20
_OTHER_KINDS = {
    "holds only sound, and no video": rb"ID3[\x02-\x04]|RIFF....WAVE|fLaC|#!AMR|\xff[\xf1\xf3\xf9-\xfb]",
    "is one segment of a stream, without its header; put the first (init) segment before it": (
        rb"....(styp|sidx|moof)"
    ),
    "is RealMedia, which is not read; convert it to MP4": rb"\.RMF",
    "is a Flash program (SWF), which is not read; convert it to MP4": rb"[CFZ]WS[\x01-\x32]",
    "is MXF, which is not read; convert it to MP4": rb"\x06\x0e\x2b\x34",
    "is bare H.264 or HEVC, which states no times; put it in an MP4": rb"\0?\0\0\x01[\x09\x27\x40\x46\x67]",
}
_ASF_PROTECTIONS = [
    UUID("2211b3fb-bd23-11d2-b4b7-00a0c955fc6e").bytes_le,  # Windows Media DRM
    UUID("298ae614-2622-4c17-b935-dae07ee9289c").bytes_le,  # its version 7
    UUID("9a04f079-9840-4286-ab92-e65be0885f95").bytes_le,  # PlayReady
]
_SCRAMBLED_TS = re.compile(rb"(G..[\x80-\xff].{184}){8}", re.DOTALL)


def encrypted() -> PixmillError:
    return PixmillError("its video is encrypted (DRM), and cannot be read")


def other_kind(head: bytes) -> PixmillError | None:
    """The error for a file that its first bytes show to be of a kind that is not read."""
    for cause, signature in _OTHER_KINDS.items():
        if re.match(signature, head, re.DOTALL):
            return PixmillError(cause)
    return None


def is_encrypted(file: BinaryIO, demuxer: str) -> bool:
    """For the containers whose demuxers do not say so."""
    if demuxer not in ("asf", "mpegts"):
        return False
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    if demuxer == "asf":
        return any(name in head for name in _ASF_PROTECTIONS)
    return bool(_SCRAMBLED_TS.search(head))
