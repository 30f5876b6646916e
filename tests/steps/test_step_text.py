"""Steps as they are typed: what is understood, and how the rest is refused."""

import re

import numpy as np
import pytest
from chains import assert_same, random_case
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import noise

from pixmill.engine import Blur, Crop, Filter, Normalize, PerSample, Pipeline, PixmillError
from pixmill.engine.steps import STEPS, parse_step


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.name)
def test_every_example_parses(step):
    assert type(parse_step(step.example)) is step


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("blur:5", Blur(5)),
        (" BLUR:Size=5X3:border=WRAP ", Blur((5, 3), border="wrap")),
        ("blur:5\N{MULTIPLICATION SIGN}3:anchor=0, 2", Blur([5, 3], anchor=np.array([0, 2]))),
        ("crop:224:pos=0.5", Crop(224)),
        ("filter:1,2/3,4:normalize=yes", Filter([[1, 2], [3, 4]], normalize=True)),
        ("normalize:pad_channels=on:dtype=float16", Normalize(dtype=np.float16, pad_channels=True)),
    ],
)
def test_text_and_objects_say_the_same(text, step):
    assert str(parse_step(text)) == str(step)


def test_a_kernel_path_may_hold_a_colon(tmp_path):
    np.save(path := tmp_path / "12:30.npy", np.eye(3))
    assert str(parse_step(f"filter:{path}:border=wrap")) == str(Filter(np.eye(3), border="wrap"))


def test_kernels_that_differ_are_spelled_differently():
    kernels = [[[1, 2]], [[2, 1]], [[1], [2]], [[1, 2.001]]]
    assert len({str(Filter(kernel)) for kernel in kernels}) == len(kernels)


@pytest.mark.parametrize("seed", range(40))
def test_printed_steps_parse_back_to_the_same_results(seed):
    case = random_case(seed, longest_side=12)
    steps = [step if isinstance(step, Filter) else str(step) for step in case.steps]
    assert_same(Pipeline(steps, "cpu", case.volume)(case.samples), case.fused("cpu"), case)


NUMBERS = st.sampled_from(
    [
        "0",
        "1",
        "3",
        "-1",
        "0.5",
        "255",
        "2047",
        "1e38",
        "1e-320",
        "9" * 30,
        "nan",
        "inf",
        "0..1",
        "3..9",
        "50%",
    ]
)
WORDS = st.sampled_from(["true", "random", "auto", "pad", "wrap", "x", "hwc", "float16", "sharpen", "k.npy"])
LISTS = st.builds(str.join, st.sampled_from("x,/"), st.lists(NUMBERS, min_size=1, max_size=4))


@st.composite
def step_texts(draw):
    step = draw(st.sampled_from(STEPS))
    keys = st.sampled_from(["", "nope=", *(f"{argument.key}=" for argument in step.arguments())])
    parts = draw(st.lists(st.tuples(keys, NUMBERS | LISTS | WORDS | st.text(max_size=5)), max_size=3))
    return ":".join([draw(st.sampled_from([step.name, step.example])), *map("".join, parts)])


@pytest.mark.filterwarnings("error")
@settings(max_examples=600)
@given(step_texts())
def test_any_text_is_understood_or_refused_by_name(text):
    try:
        step = parse_step(text)
    except PixmillError as error:
        assert str(error).startswith(text.replace("cmn", "crop").partition(":")[0])
    else:
        assert isinstance(step, Filter) or str(parse_step(str(step))) == str(step)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("blurr:5", "did you mean 'blur'"),
        ("blur", "blur: size is required"),
        ("blur:0", "blur: size must be .* from 1 to 2047"),
        ("blur:2.5", "blur: size must be"),
        ("blur:2047x2047x3", "blur: .* too large"),
        ("blur:5:size=3", "blur: size is given twice"),
        ("blur:5:boder=wrap", "blur: unknown argument 'boder' .*'border'"),
        ("blur:5:border=mirror", "blur: border: .*reflect101, reflect1001, clamp, wrap, constant"),
        ("blur:5x3:anchor=0,3", "blur: anchor .* y is 3, allowed -1 to 2"),
        ("blur:5:fill=nan", "blur: fill must be .* a number"),
        ("bands:-1", "bands: bands must be"),
        ("blur:3x3x3", "blur: .* --volume"),
        ("equalize:5", "equalize: takes no arguments"),
        ("filter:sharpn", "filter: kernel: .*'sharpen'"),
        ("filter:1,2/3", "filter: kernel: rows must be equally long"),
        ("filter:1,nan", "filter: kernel: .* not a number"),
        ("filter:missing.npy", "filter: kernel: .*missing.npy"),
        ("filter:laplace:normalize=true", "filter: normalize .* sum of 0"),
        ("filter:sharpen:per-frame=true", "filter: per-frame needs"),
        ("filter:sharpen:anchor=0,0/3,0", "filter: anchor .* x is 3"),
        ("gaussian", "gaussian: give sigma or size"),
        ("gaussian:-1", "gaussian: sigma must be"),
        ("gaussian:size=4", "gaussian: size must be odd"),
        ("flip:w", "flip: axis must be"),
        ("flip:p=2", "flip: p must be a number from 0 to 1"),
        ("flip:z", "flip: .* --volume"),
        ("crop", "crop: size is required"),
        ("crop:8:pos=1.5", "crop: pos must be"),
        ("crop:8:pos=0:at=1,1", "crop: give pos or at"),
        ("normalize:std=0", "normalize: std must not be 0"),
        ("normalize:unit=100", "normalize: unit must be 1, 255, 65535 or own"),
        ("normalize:mean=1,2,3:std=1,2", "normalize: mean has 3 values and std has 2"),
        ("normalize:preset=imagenet:mean=3", "normalize: give preset, or mean and std"),
        ("normalize:layout=nchw", "normalize: layout must be"),
        ("cmn:8 blur:3", "crop-mirror-normalize must come last"),
        ("resize", "resize: give exactly one of size, short, long, width"),
        ("resize:8:short=4", "resize: give exactly one"),
        ("resize:8x8x8", "resize: .* --volume"),
        ("resize:0%", "resize: size must be .* such as 50%"),
        ("resize:short=9..4", "resize: short: a range has its lower end first; write 4..9"),
        ("resize:short=4..9.5", "resize: short must be a whole number .* or a range A..B"),
        ("resize:8:p=0.5", "resize: unknown argument 'p'"),
        ("blur:3..7:anchor=0", "blur: anchor needs one size"),
        ("gaussian:0..2:size=9", "gaussian: .* begin the range above 0"),
        ("filter:sharpen:mode=valid:p=0.5", "filter: p needs a result of the input's size"),
        ("rotate:-400..0", "rotate: degrees must be a number from -360 to 360, or a range"),
        ("rotate:5:method=bicubic", "rotate: method: .*bilinear, nearest"),
        ("affine:scale=0..1", "affine: scale must be a number from 0.01 to 100"),
        ("affine:translate=20", "affine: translate must be one value or X,Y, each a number from -1 to 1"),
        ("random-crop:8:scale=0.5..2", "random-crop: scale must be a number from 0 to 1, or a range"),
        ("random-crop:8:scale=0", "random-crop: scale must reach above 0"),
        ("pad", "pad: give exactly one of size and multiple"),
        ("pad:9:border=wrap:fill=3", "pad: fill is for border=constant"),
        ("bucket:32", "bucket: size must be from 1 to 1024 times step, which is 64"),
        ("rescale", "rescale: range is required"),
        ("rescale:5,5", "rescale: range must be LOW,HIGH, rising"),
        ("rescale:0,p99", "rescale: range must be"),
        ("rescale:p1,p101", "rescale: range must be"),
        ("rescale:1,2,3", "rescale: range must be"),
        ("coord-flip blur:3", "coord-flip works on points and blur on pixels"),
    ],
)
def test_bad_steps_are_refused_before_any_work(steps, message):
    with pytest.raises(PixmillError, match=message):
        Pipeline(steps.split(), "cpu")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("crop:9", "crop: the 9x9 window leaves the 8x6 input; add outside=pad"),
        ("crop:2:at=8,0:outside=trim", "crop: the 2x2 window leaves the 8x6 input"),
        ("blur:3:border=constant:fill=1,2", "blur: fill has 2 values"),
        ("blur:5:fill=256", "blur: fill must be whole numbers from 0 to 255 for uint8 pixels; got 256"),
        ("bands:0,3", "bands: there is no band 3: the input has 0 to 2"),
        ("normalize:mean=1,2", "normalize: mean has 2 values"),
        ("normalize:layout=fchw", "normalize: layout=fchw does not fit"),
        ("normalize:mean=auto", "normalize: mean=auto needs a dataset"),
        ("resize:short=16777216", "resize: the result would be"),
        (Filter(np.ones((7, 1)), mode="valid"), "filter: with mode=valid the kernel (1x7) must fit"),
        (Filter(np.ones((2, 3, 3)), per_frame=True), "filter: per-frame has 2 kernels for 1 frames"),
        (Filter(PerSample(["sharpen", "emboss"])), "filter: has values for 2 samples, but the batch has 1"),
    ],
)
def test_steps_that_do_not_fit_a_sample_are_named(step, message):
    pipeline = Pipeline([step], "cpu")
    with pytest.raises(PixmillError, match=re.escape(message)):
        pipeline([noise(6, 8, 3)])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("filter:sharpen", "filter: a volume needs one 3D kernel"),
        (Filter(np.ones((2, 3, 3)), per_frame=True), "filter: a volume needs one 3D kernel"),
        ("gaussian:100", "gaussian: a window of 601x601x601 is too large"),
        ("cmn:layout=chw", "crop-mirror-normalize: layout=chw does not fit a volume"),
    ],
)
def test_steps_that_fit_no_volume_are_refused_before_any_work(step, message):
    with pytest.raises(PixmillError, match=message):
        Pipeline([step], "cpu", volume=True)


def test_point_layout_must_name_every_column():
    with pytest.raises(PixmillError, match="coord-flip: layout=xy does not name all of x, y, z"):
        Pipeline(["coord-flip:layout=xy"], "cpu")([np.zeros((1, 3), np.float32)])
