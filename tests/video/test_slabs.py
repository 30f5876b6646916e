from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pixmill.engine import Filter, Pipeline
from pixmill.engine.batch import Batch
from pixmill.engine.chain import Chain
from pixmill.engine.devices.arrays import CpuArrays, GpuArrays
from pixmill.engine.devices.choice import choose_device
from pixmill.engine.process.slabs import run_in_slabs
from pixmill.kernels.ops import Form

KERNEL = np.random.default_rng(0).normal(0.05, 0.1, (4, 3, 2))
BORDERS = ["reflect101", "reflect1001", "clamp", "wrap", "constant"]
STEPS = [
    *(f"blur:3x3x5:border={border}" for border in BORDERS),
    Filter(KERNEL, border="wrap", anchor=(0, 1, 3)),
    Filter(KERNEL),
    "blur:1x1x45:border=wrap",
    "gaussian:1:border=wrap",
    "equalize",
    "pad:13x11x25:border=wrap",
    "flip:z",
    "flip:xyz",
    "resize:9x7",
    "crop:8x8x30:outside=pad:fill=7",
    "crop:6x6x11:at=1,2,-4:outside=pad",
    "crop:6x6x5:at=0,0,50:outside=pad",
]
LAST_STEPS = [[], ["normalize:mean=100"], ["normalize:layout=hwcd:dtype=float16"]]


def in_slabs(steps, volume, budget, device):
    """The result, and the depth of each part that was sent to the device."""
    gpu, depths = choose_device(device).gpu, []
    arrays = GpuArrays(gpu) if gpu else CpuArrays()

    def run(plan, samples, wanted, origins):
        (part,) = samples
        depths.append(len(part))
        with arrays.session():
            return [arrays.hand_back(arrays.run(plan, [arrays.receive(part)], wanted, origins)[0], part)]

    batch = Chain(steps, volume=True).apply(
        Batch.of("volume", Form(np.array([volume.shape[:3]]), volume.shape[3], volume.dtype))
    )
    slabs = list(run_in_slabs(batch, volume, SimpleNamespace(run=run), budget))
    return np.concatenate(slabs, batch.form.axes.index(0)), depths


def whole(steps, volume):
    return Pipeline(steps, device="cpu", volume=True)([volume])[0]


def noise(*shape):
    return np.random.default_rng(1).integers(30, 200, shape, dtype=np.uint8)


def test_any_chain_gives_the_same_bytes_in_slabs(device):
    @settings(max_examples=40)
    @given(
        st.lists(st.sampled_from(STEPS), max_size=3),
        st.sampled_from(LAST_STEPS),
        st.integers(1, 20),
        st.sampled_from([0, 30_000, 10**9]),
    )
    def check(steps, last, depth, budget):
        volume = noise(depth, 10, 12, 3)
        result, _ = in_slabs(steps + last, volume, budget, device)
        np.testing.assert_array_equal(result, whole(steps + last, volume), strict=True)

    check()


@pytest.mark.parametrize(
    "steps",
    [
        ["equalize", "blur:3x3x3", "equalize"],
        ["flip:z", "blur:3x3x5:border=wrap", "flip:z", "gaussian:0.5:border=wrap"],
        [Filter(KERNEL, border="wrap", mode="valid")],
        ["color:contrast=0.5", "median:3x3x3:border=wrap", "clahe", "dilate:1x3x4:border=wrap"],
        ["pad:18x16x111:border=wrap"],
    ],
    ids=["equalize", "wrap", "valid", "tones", "pad"],
)
def test_no_step_needs_the_whole_depth_at_once(steps, device):
    volume = noise(100, 16, 16, 1)
    result, depths = in_slabs(steps, volume, 50_000, device)
    np.testing.assert_array_equal(result, whole(steps, volume))
    assert max(depths) * volume[0].nbytes <= 15_000


def test_a_volume_that_fits_goes_in_one_piece(device):
    _, depths = in_slabs(["equalize", "blur:3x3x3:border=wrap"], noise(30, 8, 8, 1), 10**6, device)
    assert depths == [30]
