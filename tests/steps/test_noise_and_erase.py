import numpy as np
import pytest
from chains import assert_same
from scipy import stats

from pixmill.engine import Pipeline


def test_noise_is_normal_and_independent(device):
    zeros = np.zeros((2, 100, 200, 3), np.float32)
    results = np.array(Pipeline("noise:2", device)([zeros] * 2))
    assert stats.kstest(results.ravel(), stats.norm(0, 2).cdf).pvalue > 0.01
    assert 8 < abs(results).max() < 11
    for axis in range(results.ndim):
        lines = np.moveaxis(results, axis, 0)
        assert abs(np.corrcoef(lines[1:].ravel(), lines[:-1].ravel())[0, 1]) < 0.01


def test_noise_on_integers_is_the_same_rounded_and_clamped(device):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    [real], [whole] = (Pipeline("noise:30", device)([image]) for image in (ramp.astype(np.float32), ramp))
    assert_same([whole], [np.rint(real).clip(0, 255).astype(np.uint8)])


def test_noise_follows_the_seed_and_its_place_in_the_chain():
    grey, noise = np.full((9, 9), 128, np.uint8), Pipeline("noise:9", "cpu")
    assert_same(noise([grey], seed=1), noise([grey], seed=1))
    others = *noise([grey], seed=2), *Pipeline("flip:p=0 noise:9", "cpu")([grey], seed=1)
    assert all((other != noise([grey], seed=1)[0]).mean() > 0.8 for other in others)


def box_of(result):
    """The start and the size of what is not 255, which must be a box."""
    places = np.argwhere(result[..., 0] != 255)
    size = np.ptp(places, axis=0) + 1
    assert len(places) == size.prod()
    return places.min(axis=0), size


def test_erase_covers_its_areas_ratios_and_places(device):
    results = Pipeline("erase:fill=1,2,3", device)([np.full((90, 120, 3), 255, np.uint8)] * 300)
    starts, sizes = map(np.array, zip(*map(box_of, results), strict=True))
    areas, ratios = sizes.prod(axis=1) / (90 * 120), sizes[:, 1] / sizes[:, 0]
    assert 0.018 < areas.min() < 0.03 and 0.31 < areas.max() < 0.34
    assert 0.28 < ratios.min() < 0.36 and 2.9 < ratios.max() < 3.5
    assert starts.min(axis=0).tolist() == [0, 0] and (starts + sizes).max(axis=0).tolist() == [90, 120]
    assert results[0][tuple(starts[0])].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("shape", "area"), [((4, 400), 0.25), ((400, 4), 0.25), ((30, 50), 1), ((30, 50), 0)]
)
def test_erase_keeps_its_area_where_no_ratio_fits(shape, area):
    [result] = Pipeline(f"erase:{area}", "cpu")([np.ones(shape, np.uint8)])
    assert 1 - result.mean() == pytest.approx(area, abs=0.01)


@pytest.mark.parametrize(("volume", "size"), [(False, [16, 7, 7]), (True, [8, 10, 10])])
def test_erase_takes_all_frames_or_part_of_a_volume(device, volume, size):
    [result] = Pipeline("erase:0.125:ratio=1", device, volume)([np.full((16, 20, 20, 1), 255, np.int16)])
    assert box_of(result)[1].tolist() == size
