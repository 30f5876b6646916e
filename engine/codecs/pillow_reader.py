"""Reading a file through Pillow, as 8-bit grey or RGB with its transparency."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from ...kernels.geometry import Array
from ..errors import PixmillError
from .colors import fitting_icc
from .formats import HEAD_BYTES, Format, signed_format
from .frames import admit_frames, stack_frames
from .metadata import carried
from .orientation import exif_orientation
from .picture import Data, Frame, Picture, ReadOptions, damaged, truncated, unread
from .pillow_setup import size_limit


def read(data: Data, options: ReadOptions) -> Picture[Any]:
    format = signed_format(data[:HEAD_BYTES])
    assert format
    return PillowFile(data[:], format, options).read()


class PillowFile:
    """A codec derives from it where Pillow differs from a viewer."""

    decoder_bytes = 0
    """Measured, for each pixel of a frame, beside Pillow's own image."""
    drops_opaque_alpha = False
    """Whether an animation's transparency may only mean "as in the frame before"."""

    def __init__(self, data: bytes, format: Format, options: ReadOptions) -> None:
        self.data, self.format, self.options = data, format, options

    def open(self) -> Any:
        return Image.open(io.BytesIO(self.data), formats=[self.format.name.upper()])

    def orientation(self, image: Any) -> int:
        return exif_orientation(image.info.get("exif") or b"")

    def stored_pixels(self, image: Any) -> Array:
        """`[H, W, C]` of the current frame, before it is turned."""
        if image.mode.startswith("I;16"):
            return np.asarray((np.atleast_3d(image).astype(np.uint32) + 128) // 257, np.uint8)
        mode = ("L" if Image.getmodebase(image.mode) == "L" else "RGB") + (
            "A" if image.has_transparency_data else ""
        )
        return np.atleast_3d(image if image.mode == mode else image.convert(mode))

    def must_reopen(self, decoded_pixels: int) -> bool:
        return False

    def described(self, picture: Picture[Any], info: dict[str, Any]) -> Picture[Any]:
        """With what else the format says."""
        return picture

    def read(self) -> Picture[Any]:
        options = self.options
        with self.decoding():
            image = self.open()
            count = getattr(image, "n_frames", 1)
            options.check_size(image.width, image.height, count)
            image.seek(0)
            info, orientation = dict(image.info), self.orientation(image)
            channels = (1 if Image.getmodebase(image.mode) == "L" else 3) + image.has_transparency_data
            shape = count, image.height, image.width, channels
        admit_frames(shape, self._peak_bytes(image.mode, shape), options)
        picture = stack_frames(
            self._frames(count, image),
            lambda: self._frames(count),
            shape,
            options,
            orientation,
            drop_opaque_alpha=self.drops_opaque_alpha and count > 1,
        )
        icc = fitting_icc(info.get("icc_profile"), picture.pixels.shape[3])
        metadata = carried(options, info.get("exif"), info.get("xmp"))
        return self.described(replace(picture, icc=icc, loop=info.get("loop", 0), metadata=metadata), info)

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Around every call of Pillow: our limit holds, and its errors become ours."""
        name = self.format.name.upper()
        try:
            with size_limit(self.options):
                yield
        except (PixmillError, MemoryError):
            raise
        except UnidentifiedImageError:
            raise damaged(name, "its header cannot be read") from None
        except Exception as error:  # damaged files raise almost anything inside the codecs
            cause = " ".join(str(error).split())
            if re.search("truncated|not enough image data", cause, re.IGNORECASE):
                raise truncated(name) from None
            if re.match("unsupported", cause, re.IGNORECASE):
                raise unread(f"this kind of {name} ({cause})") from None
            raise damaged(name, cause) from None

    def _peak_bytes(self, mode: str, shape: tuple[int, ...]) -> int:
        """What Pillow and the codec hold while they decode one frame."""
        frames, height, width, channels = shape
        per_pixel = (1 if channels == 1 else 4) + self.decoder_bytes
        if mode not in ("L", "RGB", "RGBA"):
            per_pixel += 4  # for its conversion
        if frames > 1:
            per_pixel += 16  # the frame before, what replaces it when it is disposed of, and their blend
        return per_pixel * height * width + len(self.data)

    def _frames(self, count: int, image: Any = None) -> Iterator[Frame]:
        decoded = 0
        for index in range(count):
            with self.decoding():
                if image is None or self.must_reopen(decoded):
                    image, decoded = self.open(), 0
                image.seek(index)
                pixels, delay = self.stored_pixels(image), round(image.info.get("duration") or 0)
            decoded += image.width * image.height
            yield pixels, delay


def decode_unusual_jpeg(data: bytes) -> Array:
    """For sampling factors that libjpeg knows, but its TurboJPEG interface does not."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        image = JpegImageFile(io.BytesIO(data))
        pixels: Array = np.atleast_3d(np.asarray(image))
    except (OSError, SyntaxError, ValueError) as error:
        raise damaged("JPEG", error) from None
    return ~pixels if image.mode == "CMYK" else pixels
