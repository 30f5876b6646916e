"""Channel-first samples and sequences of volumes, in a Pipeline and in .npy files."""

import numpy as np
import pytest
from chains import assert_same
from job.folders import run_here, save
from oracles import noise, typed_noise
from scipy import ndimage

from pixmill.engine import Filter, Pipeline, PixmillError
from pixmill.engine.options import LAYOUTS
from pixmill.engine.process import context, reading

SIDES = {"f": 2, "d": 4, "h": 7, "w": 9, "c": 3}


def sample_in(layout, dtype="uint8", seed=0):
    return typed_noise(dtype, *(SIDES[letter] for letter in layout), seed=seed)


def moved(array, layout, wanted):
    return array.transpose([layout.index(letter) for letter in wanted])


def flipped_and_cropped(array, layout):
    return np.flip(array, layout.index("w")).take(range(1, 5), layout.index("h"))


STEPS = ["flip:x", "crop:9x4:at=0,1"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_keep_the_layout_given(device, layout):
    samples = [sample_in(layout, seed=seed) for seed in range(3)]
    pipeline = Pipeline(STEPS, device, layout=layout.upper())
    for results in (pipeline(samples), pipeline(np.stack(samples))):
        assert_same(results, [flipped_and_cropped(sample, layout) for sample in samples])
        assert all(result.flags.c_contiguous for result in results)


NORMALIZED = [
    ("chw", "hwc", "hwc"),
    ("chw", None, "chw"),
    ("fchw", "cfhw", "cfhw"),
    ("cdhw", "dhwc", "dhwc"),
    ("fdhwc", None, "fcdhw"),
    ("fdhwc", "dchw", "fdchw"),
    ("fdhwc", "cfdhw", "cfdhw"),
    ("cfdhw", "dhwcf", "dhwcf"),
]


def normalize(layout):
    return "normalize:mean=1,2,3:pad-channels=true" + (f":layout={layout}" if layout else "")


def normalized(sample, given, wanted):
    last = given.replace("c", "") + "c"
    values = moved(sample, given, last) - np.float32([1, 2, 3])
    return moved(np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1), last, wanted)


@pytest.mark.parametrize(("given", "asked", "wanted"), NORMALIZED)
def test_normalize_sets_a_layout_of_its_own(device, given, asked, wanted):
    sample, pipeline = sample_in(given), Pipeline([normalize(asked)], device, layout=given)
    assert_same([*pipeline([sample]), *pipeline(sample[None])], [normalized(sample, given, wanted)] * 2)


def test_the_volumes_of_a_sequence_share_their_random_choices(device):
    sequences = np.broadcast_to(noise(4, 7, 9, 1), (12, 3, 4, 7, 9, 1))
    results = Pipeline(["crop:3x3x2:pos=random", "flip:z:p=0.5"], device, layout="fdhwc")(sequences)
    assert (results == results[:, :1]).all() and not (results == results[:1]).all()


def test_each_volume_of_a_sequence_may_have_its_kernel_and_anchor(device):
    sequence, kernels = sample_in("fdhwc", "int16") // 100, noise(2, 3, 2, 3) % 3
    step = Filter(kernels, anchor=[(0, 1, 2), (2, 0, 1)], per_frame=True)
    expected = [
        ndimage.correlate(volume, kernel[..., None], mode="mirror", origin=origin)
        for volume, kernel, origin in zip(sequence, kernels, [(1, 0, -1, 0), (0, -1, 1, 0)], strict=True)
    ]
    pipeline = Pipeline([step], device, layout="fdhwc")
    assert_same(pipeline([sequence, sequence]), [np.stack(expected)] * 2)
    with pytest.raises(PixmillError, match="per-frame has 2 kernels for 1 frames"):
        pipeline([sequence, sequence[:1]])


def test_layouts_that_do_not_fit_are_refused():
    with pytest.raises(PixmillError, match=r"each slice alone, give one of \[1,H,W\]"):
        Pipeline(["filter:sharpen"], "cpu", layout="cdhw")
    with pytest.raises(PixmillError, match="unknown layout 'nchw'"):
        Pipeline([], "cpu", layout="nchw")
    with pytest.raises(PixmillError, match="the layout chw has no depth"):
        Pipeline([], "cpu", volume=True, layout="chw")
    with pytest.raises(PixmillError, match=r"must be \[C,H,W\] for the layout chw"):
        Pipeline([], "cpu", layout="chw")([noise(4, 5)])


@pytest.fixture(params=["in memory", "streamed"])
def any_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(reading, "LARGE_BYTES", 1)
        monkeypatch.setattr(context, "LARGE_BYTES", 1)
        monkeypatch.setattr(context, "_SLAB_BYTES", 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_keeps_its_layout(src, dst, layout, any_size):
    save(src / "a.npy", sample := sample_in(layout, "uint16"))
    assert run_here(src, dst, STEPS, layout=layout).done == 1
    assert_same([np.load(dst / "a.npy")], [flipped_and_cropped(sample, layout)])


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize(("given", "asked", "wanted"), NORMALIZED[4:])
def test_values_per_channel_serve_each_volume_of_a_file(src, dst, given, asked, wanted, dtype, any_size):
    save(src / "a.npy", sample := sample_in(given, dtype))
    assert run_here(src, dst, [normalize(asked)], layout=given).done == 1
    assert_same([np.load(dst / "a.npy")], [normalized(sample, given, wanted)])


def test_bands_and_fill_serve_each_volume_of_a_packed_file(src, dst):
    save(src / "a.npy", sample := sample_in("fdhwc"))
    run_here(src, dst, ["bands:2,0", "crop:10x7:at=0,0:outside=pad:fill=5,6"], layout="fdhwc", pack="npy")
    padding = np.broadcast_to(np.uint8([5, 6]), (2, 4, 7, 1, 2))
    assert_same(np.load(dst / "images.npy"), [np.concatenate([sample[..., [2, 0]], padding], axis=3)])


def test_arrays_with_unclear_axes_are_not_guessed_at(src, dst):
    mends = {
        (3, 40, 50): "--layout chw",
        (10, 12, 14): "--volume",
        (30, 30, 200): "--layout hwc",
        (5, 3, 20, 20): "--layout fchw",
        (2, 4, 7, 9, 3): "fdhwc",
    }
    for shape in [*mends, (16, 16, 6), (2, 2, 4), (3, 20, 20, 13), (3, 50)]:
        save(src / f"{shape}.npy", noise(*shape))
    errors = dict(run_here(src, dst, ["flip"]).failures)
    assert len(errors) == len(mends)
    assert all(mend in errors[f"{shape}.npy"] for shape, mend in mends.items())
    run_here(src, dst, ["flip"], layout="hwc", include="*200*")
    assert_same([np.load(dst / "(30, 30, 200).npy")], [noise(30, 30, 200)[:, ::-1]])


def test_files_of_other_types_are_read_where_nothing_is_lost(src, dst, any_size):
    values = noise(2, 5, 6, 1) % 2
    held = {">u2": "uint16", ">f4": "float32", "bool": "uint8", "int64": "int32", "float64": "float32"}
    for number, dtype in enumerate(held):
        save(src / f"{number}.npy", values.astype(dtype))
    for name, refused in {
        "wide": values + np.int64(2**40),
        "complex": values * 1j,
        "text": values.astype(str),
    }.items():
        save(src / f"{name}.npy", refused)
    errors = dict(run_here(src, dst).failures)
    assert_same(
        [np.load(dst / f"{n}.npy") for n in range(len(held))], list(map(values.astype, held.values()))
    )
    assert "int32 cannot hold" in errors["wide.npy"]
    assert "integers or floats" in errors["complex.npy"] and "integers or floats" in errors["text.npy"]
