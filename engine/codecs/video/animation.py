"""A video under a picture's name. Its outputs are planned as a picture's, so it is read as an animation."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import PixmillError
from ...storage.scratch import scratch_folder
from ..colors import in_color
from ..frames import admit_frames, stack_frames
from ..picture import Frame, Picture, ReadOptions
from .reading import Clip

_NOTE = "a video under an image's name read as an animation, without sound"
_DECODER_BYTES = 48
"""For each pixel of a frame: the frames that others refer to, and those that threads work on."""


def read_as_animation(data: bytes, options: ReadOptions) -> Picture[Any]:
    def decode_again() -> Iterator[Frame]:
        with _as_clip(data, options) as clip:
            yield from _frames(clip, options)

    with _as_clip(data, options) as clip:
        height, width, channels = clip.view.shape
        _check_length(clip.stated_count * height * width, options)
        shape = max(clip.stated_count, 1), height, width, channels
        admit_frames(shape, _DECODER_BYTES * height * width, options)
        picture = stack_frames(_frames(clip, options), decode_again, shape, options)
    return in_color(replace(picture, notes=(_NOTE, *clip.notes)), options)


@contextmanager
def _as_clip(data: bytes, options: ReadOptions) -> Iterator[Clip]:
    with scratch_folder() as folder:
        path = Path(folder, "clip")
        path.write_bytes(data)
        yield Clip(path, options)


def _frames(clip: Clip, options: ReadOptions) -> Iterator[Frame]:
    height, width, _ = clip.view.shape
    with closing(clip.shown_frames()) as frames:
        for count, frame in enumerate(frames, 1):
            _check_length(count * height * width, options)
            yield frame.content, frame.delay


def _check_length(pixels: int, options: ReadOptions) -> None:
    """Stricter than for a stack, as under its own suffix it stays a video."""
    if pixels > options.max_pixels:
        raise PixmillError(
            f"not an image but a video of over {options.max_pixels:,} pixels; "
            "give it a video's suffix, or raise --max-pixels"
        )
