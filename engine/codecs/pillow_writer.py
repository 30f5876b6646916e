"""Writing a file through Pillow."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from PIL import Image

from ...kernels.geometry import Array
from ..errors import PixmillError
from .formats import Format
from .metadata import EXIF_LABEL
from .picture import Frame, Picture, WriteOptions


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    file.write(save([pixels for pixels, _ in frames], options.format, describing(like)))


def describing(like: Picture[Any]) -> dict[str, Any]:
    """Pillow's settings for the profile and the metadata."""
    exif, xmp = like.metadata or (b"", b"")
    settings = {"icc_profile": like.icc, "exif": exif and EXIF_LABEL + exif, "xmp": xmp}
    return {name: value for name, value in settings.items() if value}


def image_of(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def save(planes: list[Array], format: Format, settings: dict[str, Any]) -> bytes:
    (first, *others), stream = map(image_of, planes), io.BytesIO()
    with encoding(format):
        first.save(stream, format.name, save_all=bool(others), append_images=others, **settings)
    return stream.getvalue()


@contextmanager
def encoding(format: Format) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        raise PixmillError(f"cannot be written as {format.name}: {error}; try --format png") from None
