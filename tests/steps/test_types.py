"""Every type through the steps, against SciPy, Pillow and OpenCV."""

from itertools import product

import cv2
import numpy as np
import pytest
from chains import METHODS, assert_same, random_case
from oracles import SCIPY_MODES, TYPES, full_range, noise, typed_noise
from PIL import Image
from scipy import ndimage

from pixmill.engine import Blur, Filter, Gaussian, Pipeline, PixmillError

SIDES = {"f": 2, "d": 3, "h": 6, "w": 11}
FILL = 7


def assert_near(result, exact, dtype, context=""):
    """As near as float32 sums of the type's values, and one rounding, allow."""
    assert (result.dtype, result.shape) == (dtype, exact.shape), context
    if result.dtype.kind == "f":
        slack = 100 * max(np.finfo(dtype).eps, 1e-6)
    else:
        exact = np.clip(exact, *full_range(dtype))
        slack = 0.55 if dtype == "uint8" else 0.52
    np.testing.assert_allclose(result.astype(float), exact, rtol=0, atol=slack, err_msg=str(context))


def stencils(border, is_volume):
    """Each step, with its weights as `[D, H, W]`."""
    depth, options = 3 if is_volume else 1, {"border": border, "fill": FILL}
    kernel = np.random.default_rng(0).normal(size=(depth, 2, 3)).astype(np.float32)
    kernel /= np.abs(kernel).sum()
    bell = np.exp(-(np.arange(-2, 3) ** 2) / 2)
    bell = (bell[:, None, None] if is_volume else np.ones((1, 1, 1))) * np.outer(bell, bell)
    yield Blur((4, 7, depth), **options), np.full((depth, 7, 4), 1 / (28 * depth))
    yield Gaussian(1, 5, **options), bell / bell.sum()
    yield Filter(kernel if is_volume else kernel[0], **options), kernel.astype(float)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("layout", ["hwc", "chw", "fhwc", "fchw", "dhwc", "cdhw", "fdhwc"])
def test_stencils_are_scipys(device, dtype, layout):
    shapes = ([SIDES.get(letter, channels) for letter in layout] for channels in (1, 2, 3, 4, 5))
    samples = [typed_noise(dtype, *shape) for shape in shapes]
    for border, mode in SCIPY_MODES.items():
        for step, weights in stencils(border, "d" in layout):
            sides = dict(zip("dhw", weights.shape, strict=True))
            weights = weights.reshape([sides.get(letter, 1) for letter in layout])
            for result, sample in zip(Pipeline([step], device, layout=layout)(samples), samples, strict=True):
                exact = ndimage.correlate(sample.astype(float), weights, mode=mode, cval=FILL)
                assert_near(result, exact, dtype, (str(step), sample.shape))


@pytest.mark.parametrize("dtype", TYPES)
def test_a_filter_may_give_floats_for_later_steps(device, dtype):
    sample = typed_noise(dtype, 6, 11, 3)
    [result] = Pipeline(["filter:3,-2:dtype=float32", "flip:y"], device)([sample])
    exact = ndimage.correlate(sample.astype(float), np.reshape([3, -2], (1, 2, 1)), mode="mirror")[::-1]
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, exact, atol=1e-6 * abs(exact).max())


@pytest.mark.parametrize("seed", range(80))
def test_a_chain_gives_the_bytes_of_its_steps_one_by_one_on_the_cpu(device, seed):
    case = random_case(seed, longest_side=20, any_type=True)
    assert_same(case.fused(device), case.step_by_step("cpu"), case)


def pillows(plane, width, height, method="bilinear"):
    picture = Image.fromarray(plane.astype(np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling[method.upper()]), float)


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_resize_is_pillows_on_floats(device, dtype):
    sample = typed_noise(dtype, 23, 31, 2) // (2**16 if dtype == "int32" else 1)
    for method, (width, height) in product(METHODS, [(12, 9), (40, 20)]):
        [result] = Pipeline([f"resize:{width}x{height}:method={method}"], device)([sample])
        exact = np.dstack([pillows(sample[..., channel], width, height, method) for channel in range(2)])
        assert_near(result, exact, dtype, method)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
def test_resize_is_opencvs_where_both_mean_the_same(device, dtype):
    sample = typed_noise(dtype, 12, 18, 3)
    for method, size, flag in [("bilinear", (36, 48), cv2.INTER_LINEAR), ("box", (6, 4), cv2.INTER_AREA)]:
        [result] = Pipeline([f"resize:{size[0]}x{size[1]}:method={method}"], device)([sample])
        assert_near(result, cv2.resize(sample.astype(float), size, interpolation=flag), dtype, method)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_a_volume_is_resized_along_its_depth(device, dtype):
    volume = typed_noise(dtype, 6, 8, 10)
    [larger] = Pipeline(["resize:15x12x13"], device, volume=True)([volume])
    zoom = np.divide((13, 12, 15), volume.shape)
    assert_near(
        larger, ndimage.zoom(volume.astype(float), zoom, order=1, mode="nearest", grid_mode=True), dtype
    )
    [smaller] = Pipeline(["resize:5x99x2:method=box:upscale=false"], device, volume=True)([volume])
    assert_near(smaller, volume.reshape(2, 3, 8, 5, 2).mean(axis=(1, 4), dtype=float), dtype)


@pytest.mark.parametrize(("dtype", "fill"), [("uint16", 60000), ("int16", -1024), ("float32", -0.25)])
def test_fill_is_in_the_samples_own_levels(device, dtype, fill):
    sample = np.full((1, 2), fill, dtype)
    steps = [
        f"{step}:fill={fill}" for step in ("crop:4x2:outside=pad", "letterbox:4", "blur:3:border=constant")
    ]
    assert_same(Pipeline(steps, device)([sample]), [np.full((4, 4), fill, dtype)])


@pytest.mark.parametrize(("dtype", "fill"), [("uint16", -1), ("int8", 128), ("int32", 0.5), ("float16", 1e5)])
@pytest.mark.parametrize("step", ["crop:4:outside=pad", "letterbox:4", "gaussian:1"])
def test_a_fill_that_the_type_lacks_is_refused(step, dtype, fill):
    with pytest.raises(PixmillError, match=f"fill must be .* for {dtype} pixels"):
        Pipeline([f"{step}:fill={fill}"], "cpu")([np.zeros((2, 2), dtype)])


@pytest.mark.parametrize("dtype", TYPES)
def test_letterbox_pads_with_the_same_grey_at_any_depth(device, dtype):
    black, white = full_range(dtype)
    [result] = Pipeline(["letterbox:2x4", f"rescale:{black},{white}"], device)([np.zeros((2, 2), dtype)])
    assert result[0].tolist() == [114, 114]


@pytest.mark.parametrize(
    "arguments", ["preset=imagenet", "mean=0.5:std=0.25:unit=1", "mean=100:std=50:unit=255"]
)
def test_normalize_gives_the_same_tensor_at_any_depth(device, arguments):
    image = noise(5, 7, 3)
    plain, deep = Pipeline([f"normalize:{arguments}"], device)([image, image * np.uint16(257)])
    [filtered] = Pipeline(["filter:1:dtype=float32", f"normalize:{arguments}"], device)([image])
    np.testing.assert_allclose([deep, filtered], [plain, plain], atol=1e-6)


@pytest.mark.parametrize("given", TYPES)
def test_normalize_from_any_type_to_any(device, given):
    sample = (noise(5, 7, 2) // 2).astype(given)
    unit = {"uint16": ":unit=65535"}.get(given, "")
    for dtype in TYPES:
        step = f"cmn:mirror=true:mean=100,20:std=2:shift=3:dtype={dtype}:layout=hwc{unit}"
        assert_near(Pipeline([step], device)([sample])[0], (sample[:, ::-1] - [100.0, 20]) / 2 + 3, dtype)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("normalize:mean=100:std=50", "add unit=255 or unit=65535"),
        ("normalize:scale=0.0039", "add unit=255 or unit=65535"),
        ("cmn:dtype=uint8", "add unit=255 or unit=65535"),
        ("filter:sharpen:dtype=uint8", "would clip uint16"),
    ],
)
def test_what_is_meant_for_8_bits_is_not_applied_to_16(step, message):
    with pytest.raises(PixmillError, match=message):
        Pipeline([step], "cpu")([np.zeros((4, 4), np.uint16)])
