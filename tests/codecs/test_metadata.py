"""EXIF and XMP under --keep-metadata, as Pillow and tifffile read them."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
import tifffile
from job.folders import run_here
from made_files import exif_turned, gradient, noise, opened, read, saved
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from pixmill.engine.codecs.formats import find_format
from pixmill.engine.codecs.stills import encode_picture

SECRET = b"the whole scene"
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF><rdf:Description tiff:Orientation="6" GImage:Data="%b">'
    b"<exif:PixelXDimension>56</exif:PixelXDimension><dc:creator>Studio</dc:creator>"
    b"<xmp:Thumbnails><rdf:Alt><xmpGImg:image>%b</xmpGImg:image></rdf:Alt></xmp:Thumbnails>"
    b"</rdf:Description></rdf:RDF></x:xmpmeta>"
) % (SECRET, SECRET)


def camera_exif(order=">"):
    exif = Image.Exif()
    exif.endian = order
    exif.update({271: "Maker", 274: 6, 34853: {1: "N", 2: (52.0, 30.0, 1.5)}})
    exif[34665] = {36867: "2020:01:02 03:04:05", 40962: 56, 40963: 40, 37500: SECRET}
    block = bytearray(exif.tobytes()[6:])
    link = 10 + 12 * struct.unpack_from(order + "H", block, 8)[0]
    struct.pack_into(order + "I", block, link, len(block))
    thumbnail = struct.pack(order + "HHHIIHHIII", 2, 513, 4, 1, len(block) + 30, 514, 4, 1, len(SECRET), 0)
    return b"Exif\0\0" + bytes(block) + thumbnail + SECRET


def by_pillow(data, name):
    if name == "jxl":  # whose boxes Pillow cannot reach
        exif, xmp = (data[data.index(kind) + skip :] for kind, skip in ((b"Exif", 8), (b"xml ", 4)))
        data = saved(gradient(), "WEBP", exif=exif, xmp=xmp)
    image = pillow_heif.HeifImageFile(io.BytesIO(data)) if name == "heic" else opened(data)
    return image.getexif(), image.info["xmp"]


@pytest.mark.parametrize("name", ["jpg", "png", "webp", "tiff", "avif", "heic", "jxl"])
def test_metadata_follows_a_crop_in_and_out_of_each_format(tmp_path, name):
    (tmp_path / "s").mkdir()
    (tmp_path / "s/a.jpg").write_bytes(saved(gradient(), "JPEG", exif=camera_exif(), xmp=XMP))
    run_here(tmp_path / "s", tmp_path / "o", ["crop:30x20"], format=name, keep_metadata=True)
    run_here(tmp_path / "o", tmp_path / "p", ["crop:12x10"], format="jpg", keep_metadata=True)
    for path, size in (tmp_path / f"o/a.{name}", (30, 20)), (tmp_path / "p/a.jpg", (12, 10)):
        data = path.read_bytes()
        exif, xmp = by_pillow(data, path.suffix[1:])
        inner = exif.get_ifd(34665)
        assert (exif[271], exif.get(274, 1), exif.get_ifd(34853)[2]) == ("Maker", 1, (52, 30, 1.5))
        assert (inner[36867], inner[40962], inner[40963]) == ("2020:01:02 03:04:05", *size)
        assert b"Studio" in xmp and b"Dimension>%d<" % size[0] in xmp and b'Orientation="6"' not in xmp
        assert SECRET not in data and read(data).pixels.shape[2:0:-1] == size
    run_here(tmp_path / "o", tmp_path / "q")
    assert not any(word in (tmp_path / f"q/a.{name}").read_bytes() for word in (b"Maker", b"Studio"))


@pytest.mark.parametrize("name", ["png", "webp", "tiff", "avif"])
def test_frames_carry_it_too(name):
    frames = list(noise(3, 16, 16, 3))
    picture = read(saved(frames, "WEBP", exif=camera_exif("<"), xmp=XMP), keep_metadata=True)
    data = encode_picture(picture, find_format(name))
    exif, xmp = by_pillow(data, name)
    assert exif[271] == "Maker" and b"Studio" in xmp and len(read(data).pixels) == 3
    if name == "tiff":
        assert np.array_equal(tifffile.imread(io.BytesIO(data)), picture.pixels)


def test_damaged_exif_spoils_nothing():
    rng, sound = np.random.default_rng(0), np.frombuffer(camera_exif(), np.uint8)
    for _ in range(200):
        exif = sound.copy()
        exif[rng.integers(6, len(exif), 3)] = rng.integers(0, 256, 3)
        picture = read(saved(gradient(8, 8), "JPEG", exif=exif.tobytes()), keep_metadata=True)
        assert read(encode_picture(picture, find_format("png"))).pixels.shape == (1, 8, 8, 3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "HEIF"])
def test_as_stored_turns_nothing(format, orientation):
    if format == "HEIF":
        stream = io.BytesIO()
        pillow_heif.from_pillow(Image.fromarray(gradient())).save(
            stream, quality=95, exif=exif_turned(orientation)
        )
        data = stream.getvalue()
    else:
        data = saved(gradient(), format, exif=exif_turned(orientation))
    picture = read(data, as_stored=True)
    assert np.abs(picture.pixels[0] - gradient().astype(int)).mean() < 3
    assert picture.orientation == orientation


@pytest.mark.parametrize("is_compressed", [False, True])
def test_metadata_that_a_png_holds_as_text_is_kept(is_compressed):
    exif, texts = Image.Exif(), PngInfo()
    exif[271] = "Maker"
    for name, content in ("exif", exif.tobytes()), ("xmp", b"<x:xmpmeta/>"):
        digits = content.hex("\n", -36)
        texts.add_text(f"Raw profile type {name}", f"\n{name}\n{len(content):8}\n{digits}\n", is_compressed)
    data = saved(noise(4, 4, 3), "PNG", pnginfo=texts)
    written = opened(encode_picture(read(data, keep_metadata=True), find_format("jpg")))
    assert written.getexif()[271] == "Maker" and written.info["xmp"] == b"<x:xmpmeta/>"
    assert read(data).metadata is None
