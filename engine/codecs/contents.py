"""What a file holds, where that is not what its suffix says."""

import re

from ..errors import PixmillError
from .formats import HEAD_BYTES, signed_format
from .picture import unread

_VIDEO = re.compile(
    rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI |G.{187}G|....G.{191}G"
    rb"|FLV\x01|\0\0\x01[\xb3\xba]|0&\xb2u",
    re.DOTALL,
)
"""MP4, MOV and 3GP; MKV and WebM; AVI; TS; M2TS; FLV; MPEG; WMV."""
_TAG = rb"(\xef\xbb\xbf)?\s*<"
_IMPOSTORS = {
    "the file is empty": rb"\Z",
    "an SVG drawing is not read; convert it to PNG": _TAG + rb"(?!!doctype html|html)(.*<)?(!doctype )?svg\b",
    "not an image but a web page or XML, as a failed download leaves": _TAG + rb"[!?a-z]",
    "not an image but a Git LFS pointer; run git lfs pull": rb"version https://git-lfs",
    "not an image but a zip archive or an office document": rb"PK\x03\x04",
}
_UNREAD_KINDS = {
    "a Photoshop document": rb"8BPS",
    "a GIMP document": rb"gimp xcf",
    "a PDF document": rb"%PDF-",
    "a PostScript drawing": rb"%!PS|\xc5\xd0\xd3\xc6",
    "a Windows metafile": rb"\xd7\xcd\xc6\x9a|\x01\0\0\0.{36} EMF",
    "a camera's RAW file": rb"FUJIFILMCCD-RAW|II(RO|RS|U\0)|MMOR|II....HEAPCCDR|....ftypcrx |FOVb|\0MRM",
    "an icon": rb"\0\0\x01\0[^\0]\0|icns",
    "a DDS or KTX texture": rb"DDS \|\0\0\0|\xabKTX ",
    "a Radiance HDR picture": rb"#\?(RADIANCE|RGBE)",
    "a JPEG XR picture": rb"II\xbc",
    "a QOI picture": rb"qoif",
    "a FITS file": rb"SIMPLE  =",
    "an HDF5 file": rb"\x89HDF",
    "an SGI or Sun raster picture": rb"\x01\xda[\0\x01][\x01\x02]|\x59\xa6\x6a\x95",
    "a DPX or Cineon picture": rb"SDPX|XPDS|\x80\x2a\x5f\xd7",
    "an MNG or JNG picture": rb"\x8aMNG|\x8bJNG",
    "an OS/2 bitmap array": rb"BA.{12}BM",
    "an AVIF or HEIF with a minimized header": rb"....ftypmif3",
}


def is_clip(path: str) -> bool:
    """For a file with a video's suffix. A download named .mp4 may well be a GIF."""
    with open(path, "rb") as file:
        return not signed_format(file.read(HEAD_BYTES))


def holds_video(head: bytes) -> bool:
    """For a file with a picture's suffix. A download named .gif may well be an MP4."""
    return bool(_VIDEO.match(head)) and not signed_format(head) and not unreadable(head)


def unreadable(head: bytes) -> PixmillError | None:
    """The error for a file of a known kind that is not read."""
    for cause, signature in _IMPOSTORS.items():
        if re.match(signature, head, re.DOTALL | re.IGNORECASE):
            return PixmillError(cause)
    for kind, signature in _UNREAD_KINDS.items():
        if re.match(signature, head, re.DOTALL):
            return unread(kind)
    return None
