"""rescale and bands."""

import numpy as np
import pytest
from chains import assert_same
from oracles import TYPES, full_range, noise, typed_noise

from pixmill.engine import Bands, Pipeline, Rescale


def stretched(values, low, high, dtype):
    black, white = full_range(dtype)
    return np.clip((values.astype(float) - low) / (high - low), 0, 1) * (white - black) + black


def assert_stored(result, exact, dtype):
    assert (result.dtype, result.shape) == (dtype, exact.shape)
    slack = np.finfo(dtype).eps if result.dtype.kind == "f" else 0.5001
    np.testing.assert_allclose(result.astype(float), exact, rtol=0, atol=slack)


@pytest.mark.parametrize("given", TYPES)
def test_a_range_becomes_all_of_a_type(device, given):
    sample = typed_noise(given, 9, 11, 2)
    low, high = np.percentile(sample.astype(float), [20, 70])
    for dtype in TYPES:
        [result] = Pipeline([Rescale((low, high), dtype)], device)([sample])
        assert_stored(result, stretched(sample, low, high, dtype), dtype)


@pytest.mark.parametrize("given", TYPES)
def test_percentiles_are_numpys_over_each_whole_sample(device, given):
    samples = [typed_noise(given, 31, 17, 3), typed_noise(given, 5, 7, 3), typed_noise(given, 4, 9, 8, 3)]
    results = Pipeline(["rescale:p1,p99.8:dtype=uint16"], device)(samples)
    for result, sample in zip(results, samples, strict=True):
        low, high = np.percentile(sample.astype(float), [1, 99.8])
        assert_stored(result, stretched(sample, low, high, "uint16"), "uint16")


def test_nan_is_no_part_of_a_percentile(device):
    sample = np.float32([[np.nan, 1, 2, 5]])
    [result] = Pipeline(["rescale:p0,p100:dtype=float32"], device)([sample])
    assert_same([result], [np.float32([[np.nan, 0, 0.25, 1]])])


def test_a_flat_sample_is_black(device):
    assert not Pipeline(["rescale:p1,p99"], device)([np.full((4, 5), 700, np.uint16)])[0].any()


def test_a_range_is_spelled_one_way():
    assert str(Rescale(("P1.0", "p99.80"))) == "rescale:range=p1,p99.8"
    assert str(Rescale(np.array([-100, 4095]), np.float32)) == "rescale:range=-100,4095:dtype=float32"


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_bands_are_picked_in_order(device, dtype):
    samples = [typed_noise(dtype, 5, 7, 6), typed_noise(dtype, 2, 3, 4, 9)]
    results = Pipeline([Bands([5, 0, 0, 2])], device)(samples)
    assert_same(results, [sample[..., [5, 0, 0, 2]] for sample in samples])


def test_a_grey_sample_gains_a_channel_axis_for_its_copies(device):
    assert_same(Pipeline(["bands:0,0,0"], device)([noise(5, 7)]), [np.dstack([noise(5, 7)] * 3)])
