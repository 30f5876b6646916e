"""The GPU converts a clip's colours to the CPU's bytes."""

import numpy as np
import pytest
from av import VideoFrame
from oracles import noise

from pixmill.engine.codecs.video.colour import BT601, BT709, BT2020, Colour, View

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize("matrix", [BT601, BT709, BT2020]),
    pytest.mark.parametrize("size", [[1, 2, 2], [3, 6, 34], [2, 34, 2], [2, 270, 482]], ids=str),
]


@pytest.mark.parametrize("color_range", [1, 2])
def test_to_rgb(size, matrix, color_range):
    import cupy

    from pixmill.kernels.cuda import yuv

    count, height, width = size
    frames, expected = noise(count, height * 3 // 2, width), np.empty((*size, 3), np.uint8)
    view = View((height, width), 3, False, ())
    for planes, out in zip(frames, expected, strict=True):
        frame = VideoFrame.from_ndarray(planes, "yuv420p")
        frame.colorspace, frame.color_range = matrix, color_range
        view.draw(frame, out)
    on_device = cupy.asarray(frames)
    np.testing.assert_array_equal(yuv.to_rgb(on_device.data.ptr, size, view.mixing(frame)).get(), expected)


def test_from_rgb(size, matrix):
    import cupy

    from pixmill.kernels.cuda import yuv

    pixels, colour = noise(*size, 3), Colour(matrix)
    expected = np.ravel([colour.frame_of(each, "yuv420p").to_ndarray() for each in pixels])
    on_device = cupy.asarray(pixels)
    np.testing.assert_array_equal(yuv.from_rgb(on_device.data.ptr, size, colour.mixing).get(), expected)
