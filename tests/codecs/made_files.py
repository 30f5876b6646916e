"""Small image files made by other libraries, for the readers to be tested on."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from pixmill.engine.codecs.picture import Picture, ReadOptions
from pixmill.engine.codecs.stills import read_picture


def read(data, **options):
    return read_picture(data, ReadOptions(**options))


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def gradient(height=40, width=56, channels=3):
    """Smooth enough for lossy codecs, and different under every turn and mirror."""
    y, x = np.mgrid[:height, :width]
    planes = [30 + 150 * x / width, 40 + 150 * y / height, 220 - 60 * x / width - 90 * y / height, 250 - x]
    return np.dstack(planes[:channels]).astype(np.uint8)


def image_of(pixels):
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def saved(pixels, format, **settings):
    """One frame as an array or an image, or several in a list."""
    frames = pixels if isinstance(pixels, list) else [pixels]
    first, *others = (image_of(frame) if isinstance(frame, np.ndarray) else frame for frame in frames)
    stream = io.BytesIO()
    first.save(stream, format, **settings, **({"save_all": True, "append_images": others} if others else {}))
    return stream.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def exif_turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def profile(space=b"RGB ", length=200):
    return length.to_bytes(4) + bytes(12) + space + noise(length - 20).tobytes()


def chunk(name, content):
    return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)


def raw_png(width, bits, color_type, rows, *extra, height=None):
    header = struct.pack(">IIBB3x", width, height or len(rows), bits, color_type)
    pixels = zlib.compress(b"".join(b"\0" + bytes(row) for row in rows))
    chunks = [chunk(b"IHDR", header), *extra, chunk(b"IDAT", pixels), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def mean_error(got, wanted):
    assert got.shape == wanted.shape
    return np.abs(got.astype(float) - wanted).mean()


def picture_of(pixels, *fields, **named):
    """With a second or fourth channel as transparency."""
    return Picture(pixels, *fields, **{"alpha": pixels.shape[-1] in (2, 4), **named})
