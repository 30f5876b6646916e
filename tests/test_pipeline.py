"""The Python API."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracles
import pytest
from chains import assert_same
from oracles import TYPES, noise, ragged, typed_noise

from pixmill.engine import Blur, Equalize, Filter, PerSample, Pipeline, PixmillError

STEPS = ["equalize", "blur:5"]


def expected_of(image):
    return oracles.blur(oracles.equalize(image), (5, 5))


def test_a_list_gives_a_list_and_an_array_gives_an_array(device):
    pipeline, batch = Pipeline(STEPS, device), noise(4, 19, 23, 3)
    stacked, listed = pipeline(batch), pipeline(list(batch))
    assert (type(stacked), type(listed)) == (np.ndarray, list)
    assert_same(stacked, listed)
    assert_same(listed, list(map(expected_of, batch)))


def test_steps_may_be_text_objects_or_one_line():
    for steps in (STEPS, [Equalize(), Blur(5)], "equalize blur:5", iter(STEPS)):
        assert_same(Pipeline(steps, "cpu")(ragged()), list(map(expected_of, ragged())))


def test_one_batch_may_mix_grey_colour_and_frames(device):
    samples = [noise(5, 7), noise(2, 5, 7, 3), noise(4, 6, 3), noise(3, 3, 1)]
    expected = [samples[0][::-1], samples[1][:, ::-1], samples[2][::-1], samples[3][::-1]]
    assert_same(Pipeline(["flip:y"], device)(samples), expected)


def test_per_sample_values_follow_their_samples_in_a_mixed_batch():
    samples = [np.ones(shape, np.uint8) for shape in [(2, 2, 3), (2, 2), (2, 2, 3)]]
    results = Pipeline([Filter(PerSample([[[1]], [[2]], [[3]]]))], "cpu")(samples)
    assert_same(results, [samples[0], samples[1] * 2, samples[2] * 3])


def test_three_axes_are_a_grey_volume_when_asked():
    volume = noise(4, 5, 3)
    assert_same(Pipeline(["flip:z"], "cpu", volume=True)([volume]), [volume[::-1]])


def test_strided_and_read_only_arrays(device):
    image = noise(30, 40, 6)
    views = [image[::-1, ::2, :3], image[3:20, 5:31, ::-2], np.asfortranarray(image[..., 3:])]
    views.append(np.broadcast_to(image[:1, :, :3], (9, 40, 3)))
    assert_same(Pipeline(STEPS, device)(views), list(map(expected_of, views)))


@pytest.mark.parametrize("steps", [[], ["crop:9x3"], ["resize:9x8"], ["flip:p=0"], ["blur:1"], STEPS])
def test_inputs_are_neither_changed_nor_shared(steps):
    image = noise(8, 9, 3)
    [result] = Pipeline(steps, "cpu")([image])
    assert result.flags.c_contiguous and result.flags.writeable
    assert not np.shares_memory(result, image)
    assert_same([image], [noise(8, 9, 3)])


def test_an_empty_list_gives_an_empty_list(device):
    assert Pipeline(STEPS, device)([]) == []


def test_random_choices_depend_on_the_seed_and_the_place_alone(device):
    steps, batch = ["crop:4:pos=random", "flip:p=0.5"], noise(12, 30, 30, 3)
    pipeline = Pipeline(steps, device)
    results = pipeline(batch, seed=7)
    assert_same(Pipeline(steps, "cpu")(list(batch[:5]), seed=7), results[:5])
    assert not np.array_equal(pipeline(batch, seed=8), results)


def test_one_pipeline_from_several_threads(device):
    pipeline = Pipeline(STEPS, device)
    batches = [[noise(20 + number, 90 - number, 3), noise(64, 64, 3, seed=number)] for number in range(32)]
    with ThreadPoolExecutor(8) as threads:
        for batch, results in zip(batches, threads.map(pipeline, batches), strict=True):
            assert_same(results, list(map(expected_of, batch)))


@pytest.mark.gpu
def test_one_pipeline_from_several_threads_and_streams():
    import cupy

    pipeline = Pipeline(STEPS, "gpu")

    def on_its_own_stream(batch):
        with cupy.cuda.Stream(non_blocking=True):
            results = pipeline(cupy.asarray(batch))
            assert isinstance(results, cupy.ndarray)
            return results.get()

    batches = [noise(3, 60 + number, 150, 3) for number in range(32)]
    with ThreadPoolExecutor(8) as threads:
        for batch, results in zip(batches, threads.map(on_its_own_stream, batches), strict=True):
            assert_same(results, list(map(expected_of, batch)))


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_host_arrays_may_come_through_dlpack_or_in_the_other_byte_order(device):
    image = typed_noise("uint16", 5, 7, 3)
    pipeline = Pipeline(["flip:y"], device)
    assert_same(pipeline([Foreign(image), image.astype(">u2")]), [image[::-1]] * 2)
    assert_same(pipeline(Foreign(image[None])), [image[::-1]])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", TYPES)
def test_gpu_arrays_of_any_type_and_layout_stay_there(dtype):
    import cupy

    stack = typed_noise(dtype, 2, 3, 2, 4, 9, 11)
    on_gpu, on_cpu = (Pipeline(["flip:y"], device, layout="cfdhw") for device in ("gpu", "cpu"))
    assert_same(on_gpu(Foreign(cupy.asarray(stack))).get(), on_cpu(stack))
    assert_same([result.get() for result in on_gpu(list(cupy.asarray(stack)))], on_cpu(stack))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((48, 64, 3), {}),
        ((48, 64, 1), {}),
        ((64, 64, 13), {}),
        ((48, 64), {}),
        ((48, 64, 3), {"layout": "hwc"}),
        ((48, 64, 200), {"layout": "hwc"}),
        ((2, 5, 8, 8, 6), {"layout": "fdhwc"}),
        ((3, 48, 64), {"layout": "chw"}),
        ((5, 48, 64, 3), {"layout": "fhwc"}),
        ((5, 48, 64, 3), {"volume": True}),
        ((5, 48, 64), {"volume": True}),
    ],
)
def test_one_sample_is_not_taken_for_a_batch(shape, options):
    with pytest.raises(PixmillError, match=r"pass one sample as \[sample\]"):
        Pipeline(["flip"], "cpu", **options)(noise(*shape))


@pytest.mark.parametrize("shape", [(3, 48, 64), (100, 28, 28), (100, 8, 8), (9, 4, 4), (48, 64, 3, 1)])
def test_a_stack_of_grey_pictures_is_a_batch(shape):
    assert_same(Pipeline(["flip"], "cpu")(noise(*shape)), noise(*shape)[:, :, ::-1])


@pytest.mark.gpu
def test_dlpack_arrays_stay_on_the_gpu():
    import cupy

    image = noise(19, 23, 3)
    samples = [Foreign(cupy.asarray(image))]
    assert_same([Pipeline(STEPS, "gpu")(samples)[0].get()], [expected_of(image)])
    with pytest.raises(PixmillError, match="the samples are on the GPU"):
        Pipeline(STEPS, "cpu")(samples)


@pytest.mark.parametrize(
    ("steps", "samples", "message"),
    [
        (STEPS, [np.zeros((4, 4, 3), np.float32)], r"float32 has too many levels"),
        (STEPS, [np.zeros((4, 0, 3), np.uint8)], "no empty axis"),
        (STEPS, None, "samples must be a list of arrays, or one array; got NoneType"),
        (STEPS, [np.zeros(4, np.uint8)], r"must be \[H,W\] or .* got \[4\]"),
        (STEPS, np.zeros((0, 4, 4, 3), np.uint8), "the batch is empty"),
        (STEPS, ["photo.jpg"], "pixels must be"),
        (STEPS, [np.zeros((4, 4))], "must be uint8, int8, .* got float64"),
        (["coord-flip"], [np.zeros((4, 2))], r"float32 points .* got float64\[4, 2\]"),
        (["coord-flip"], [np.zeros((4, 4), np.float32)], r"got float32\[4, 4\]"),
        (
            [Filter(PerSample([[[1]], [[1, 1]]]), mode="valid")],
            np.zeros((2, 4, 4), np.uint8),
            "differ in size .* pass a list",
        ),
    ],
)
def test_bad_samples_are_refused(steps, samples, message):
    with pytest.raises(PixmillError, match=message):
        Pipeline(steps, "cpu")(samples)


def test_bad_steps_and_devices_are_refused():
    with pytest.raises(PixmillError, match="a step is text such as"):
        Pipeline([5], "cpu")
    with pytest.raises(PixmillError, match="steps must be a list"):
        Pipeline(Blur(5), "cpu")
    with pytest.raises(PixmillError, match="unknown device 'gpuu'"):
        Pipeline(STEPS, "gpuu")
    with pytest.raises(PixmillError, match="unknown device '0'"):
        Pipeline(STEPS, 0)
    with pytest.raises(PixmillError, match=r"no usable GPU|there is no gpu:999"):
        Pipeline(STEPS, "gpu:999")


def test_repr_shows_the_checked_steps():
    assert repr(Pipeline("blur:5x3", "cpu")) == "Pipeline(['blur:size=5x3'], device='cpu', volume=False)"
