"""One-page TIFF files whose samples Pillow has no mode for, decoded by FFmpeg."""

import io
import struct
from typing import cast

import numpy as np
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from ..errors import PixmillError
from .colors import fitting_icc
from .orientation import known_orientation, upright
from .picture import Picture, ReadOptions, damaged
from .pillow_modes import scaled
from .tiff import check_extents

_WIDTH, _HEIGHT, _BITS, _PHOTOMETRIC, _ORIENTATION, _PLANAR = 256, 257, 258, 262, 274, 284
_EXTRA_SAMPLES, _SAMPLE_FORMAT, _ICC = 338, 339, 34675
_CMYK = 5
_LAYOUTS = {
    (0, (16,), (), 1): ("u2", 1),
    (1, (16, 16), (2,), 1): ("u2", 2),
    (2, (32, 32, 32), (), 3): ("f4", 3),
    (2, (32, 32, 32, 32), (2,), 3): ("f4", 4),
    (_CMYK, (8, 8, 8, 8, 8), (2,), 1): ("u1", 4),
}
"""By colour space, bits, extra samples and sample format: the type and channels that FFmpeg gives."""


def read_rare_tiff(data: bytes, options: ReadOptions) -> Picture:
    import av

    tags, (dtype, channels) = _recognise(data)
    options.check_size(tags[_WIDTH], tags[_HEIGHT])
    check_extents(tags, len(data))
    if options.admit:  # FFmpeg's frame, two more while it is scaled, and the file in a packet
        options.admit(3 * tags[_WIDTH] * tags[_HEIGHT] * channels * np.dtype(dtype).itemsize + len(data))
    try:
        (frame,) = av.VideoCodecContext.create("tiff", "r").decode(av.Packet(data))
    except (av.FFmpegError, ValueError):
        raise damaged("TIFF", "its pixels cannot be decoded") from None
    plane, order = frame.planes[0], ">" if frame.format.is_big_endian else "<"
    rows = np.frombuffer(cast(bytes, plane), order + dtype).reshape(frame.height, -1)
    samples, bits = rows[:, : frame.width * channels].reshape(1, frame.height, -1, channels), tags[_BITS][0]
    orientation = known_orientation(tags.get(_ORIENTATION))
    return Picture(
        np.ascontiguousarray(upright(scaled(samples, bits), orientation)),
        "volume" if options.volume else "image",
        alpha=channels in (2, 4),
        icc=fitting_icc(tags.get(_ICC), channels),
        notes=("CMYK converted to RGB" if tags[_PHOTOMETRIC] == _CMYK else f"{bits} bits scaled to 8",),
        orientation=orientation,
    )


def _recognise(data: bytes) -> tuple[ImageFileDirectory_v2, tuple[str, int]]:
    try:
        tags, stream = ImageFileDirectory_v2(data[:8]), io.BytesIO(data)
        stream.seek(tags.next)
        tags.load(stream)
        key = tags[_PHOTOMETRIC], tags[_BITS], tags.get(_EXTRA_SAMPLES, ()), tags.get(_SAMPLE_FORMAT, (1,))[0]
        if not tags.next and tags.get(_PLANAR, 1) == 1 and tags[_WIDTH] > 0 < tags[_HEIGHT]:
            return tags, _LAYOUTS[key]
    except (LookupError, TypeError, ValueError, struct.error):
        pass
    raise PixmillError(
        "unreadable TIFF: its header is damaged, or its samples are not supported; "
        "save it as grey, RGB or RGBA, with 8 or 16 bits, unsigned"
    )
