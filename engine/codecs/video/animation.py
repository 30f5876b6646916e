"""A video under a picture's name. Its outputs are planned as a picture's, so it is read as an animation."""

from pathlib import Path

import numpy as np

from ...errors import PixmillError
from ...storage.scratch import scratch_folder
from ..colors import in_color
from ..picture import Picture, ReadOptions
from .reading import Clip

_NOTE = "a video under an image's name read as an animation, without sound"


def read_as_animation(data: bytes, options: ReadOptions) -> Picture:
    with scratch_folder() as folder:
        (path := Path(folder, "clip")).write_bytes(data)
        clip = Clip(path, options)
        height, width, channels = clip.view.shape
        _check_length(clip.stated_count * height * width, options)
        planes, delays = [], []
        for frame in clip.shown_frames():
            planes.append(frame.content)
            delays.append(frame.delay)
            _check_length(len(planes) * height * width, options)
    is_moving = len(planes) > 1
    picture = Picture(
        np.stack(planes),
        "volume" if options.volume else "frames" if is_moving else "image",
        alpha=channels == 4,
        delays=tuple(delays) if is_moving else None,
        notes=(_NOTE, *clip.notes),
    )
    return in_color(picture, options)


def _check_length(pixels: int, options: ReadOptions) -> None:
    """Stricter than for a stack, as there is a way that needs no memory."""
    if pixels > options.max_pixels:
        raise PixmillError(
            f"not an image but a video of over {options.max_pixels:,} pixels; "
            "give it a video's suffix, or raise --max-pixels"
        )
