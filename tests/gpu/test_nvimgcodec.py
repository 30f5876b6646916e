"""The binding against the installed library. Its CPU backend takes the same structures, and needs no GPU."""

import numpy as np
import pytest
import simplejpeg

from pixmill.engine.codecs import nvimgcodec
from pixmill.engine.codecs.jpeg import encode_jpeg
from pixmill.kernels.cuda.jpeg.image import image_table

pytestmark = pytest.mark.skipif(not nvimgcodec.library_folder(), reason="nvImageCodec is not installed")

NO_DEVICE, CPU_BACKEND, ON_HOST = -99999, 1, 2


def test_each_file_is_decoded_or_refused_by_itself(monkeypatch, capfd):
    monkeypatch.setattr(nvimgcodec, "_ON_DEVICE", ON_HOST)
    decoder = nvimgcodec.Decoder(nvimgcodec.Library("jpeg_turbo"), NO_DEVICE, CPU_BACKEND, threads=2)
    random = np.random.default_rng(0)
    for count, channels in [(6, 3), (20, 1), (9, 3)]:
        sizes = random.integers(1, 40, (count, 2))
        pictures = [random.integers(0, 256, (*size, channels), np.uint8) for size in sizes]
        files = [np.frombuffer(encode_jpeg(picture), np.uint8) for picture in pictures]
        files[1], files[2] = files[1][:50], files[2][1:]
        sizes[3, 0] += 1
        outputs = [np.zeros((*size, channels), np.uint8) for size in sizes]
        sources, targets = (np.array([each.ctypes.data for each in arrays]) for arrays in (files, outputs))
        images = image_table(targets, sizes[:, 1] * channels, sizes)
        accepted = decoder.decode(sources, np.array([len(file) for file in files]), images, channels, 0)
        assert np.flatnonzero(~accepted).tolist() == [1, 2, 3]
        for index in np.flatnonzero(accepted):
            expected = simplejpeg.decode_jpeg(files[index], "RGB" if channels == 3 else "GRAY")
            assert np.array_equal(outputs[index], expected)
    assert capfd.readouterr() == ("", "")
