"""AVIF and HEIC files whose index is unusual, built by changing the boxes of plain ones."""

import struct

import numpy as np
import pytest
from made_files import exif_turned, gradient, picture_of, read, saved

from pixmill.engine import PixmillError
from pixmill.engine.codecs.formats import HEIC
from pixmill.engine.codecs.orientation import upright
from pixmill.engine.codecs.stills import encode_picture


def box(name, content):
    return (8 + len(content)).to_bytes(4) + name + content


def content_of(data, name):
    at = data.index(name)
    return data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at])]


def with_properties(data, ipco, *ipmas):
    """The new index goes last, so that no offset changes."""
    old = box(b"iprp", content_of(data, b"iprp"))
    new = box(b"iprp", box(b"ipco", ipco) + b"".join(box(b"ipma", each) for each in ipmas))
    return data.replace(b"meta", b"free", 1) + box(b"meta", content_of(data, b"meta").replace(old, new))


def cropped(data, width, height, right, down):
    """The crop comes first among the primary item's properties."""
    ipco, ipma = content_of(data, b"ipco"), content_of(data, b"ipma")
    at = count = 0
    while at < len(ipco):
        at, count = at + int.from_bytes(ipco[at : at + 4]), count + 1
    clap = box(b"clap", struct.pack(">4IiIiI", width, 1, height, 1, right, 1, down, 1))
    indices = list(ipma[11 : 11 + ipma[10]])
    indices.insert(4, 0x80 | count + 1)
    return with_properties(
        data, ipco + clap, ipma[:10] + bytes([len(indices), *indices]) + ipma[11 + ipma[10] :]
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_avif_is_cropped_and_then_turned(orientation):
    data = saved(gradient(), "AVIF", exif=exif_turned(orientation))
    shown = read(data, as_stored=True).pixels[:, 4:24, 20:50]
    data = cropped(data, 30, 20, 7, -6)
    assert np.array_equal(read(data).pixels, upright(shown, orientation))
    assert np.array_equal(read(data, as_stored=True).pixels, shown)


def test_a_crop_that_does_not_fit_is_ignored():
    assert read(cropped(saved(gradient(), "AVIF"), 30, 20, 20, 0)).pixels.shape == (1, 40, 56, 3)


def test_an_avif_with_an_ipma_box_for_each_item():
    data = saved(gradient(channels=4), "AVIF")
    ipma, one = content_of(data, b"ipma"), bytes(7) + b"\1"
    second = 11 + ipma[10]
    split = with_properties(data, content_of(data, b"ipco"), one + ipma[8:second], one + ipma[second:])
    assert np.array_equal(read(split).pixels, read(data).pixels)


def test_a_heic_without_a_primary_item():
    data = encode_picture(picture_of(gradient(channels=4)[None]), HEIC)
    assert np.array_equal(read(data.replace(b"pitm", b"free")).pixels, read(data).pixels)


def test_a_heif_of_another_codec_is_not_called_damaged():
    data = encode_picture(picture_of(gradient()[None]), HEIC).replace(b"hvc1", b"vvc1")
    with pytest.raises(PixmillError, match=r"^a HEIF .*vvc1.* is not read"):
        read(data)
