"""Arguments that differ by sample, or by frame."""

import numpy as np
import oracles
import pytest
from chains import assert_same
from oracles import noise, typed_noise

from pixmill.engine import (
    Bands,
    Blur,
    CoordFlip,
    Crop,
    CropMirrorNormalize,
    Filter,
    Gaussian,
    Letterbox,
    Normalize,
    PerSample,
    Pipeline,
    PixmillError,
)

FILLS = [9, (1, 2, 3), 200]
CASES = [
    (Blur, {"size": 5, "border": "constant"}, {"fill": FILLS}),
    (Gaussian, {"sigma": 1, "border": "constant"}, {"fill": FILLS}),
    (Filter, {"kernel": "emboss", "border": "constant"}, {"fill": FILLS}),
    (Letterbox, {"size": (20, 9)}, {"fill": FILLS}),
    (Crop, {"size": (20, 4), "outside": "pad"}, {"fill": FILLS, "pos": [0, (1, 0.3), 0.5]}),
    (Crop, {"size": 4}, {"at": [0, (3, 1), 2]}),
    (Normalize, {"unit": 255, "std": (2, 3, 4)}, {"mean": FILLS}),
    (CropMirrorNormalize, {"size": 12, "outside": "pad", "pad_channels": True}, {"fill": FILLS}),
    (
        CropMirrorNormalize,
        {"size": (20, 4), "outside": "pad", "unit": "own", "pad_channels": True},
        {"mean": FILLS, "std": FILLS[::-1], "mirror": np.array([1, 0, 1]), "pos": [0, 1, 0.5], "fill": FILLS},
    ),
]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(("step", "common", "own"), CASES)
def test_each_sample_is_as_if_it_were_alone(device, dtype, step, common, own):
    samples = [typed_noise(dtype, *size, 3) for size in [(7, 9), (12, 8), (7, 9)]]
    together = Pipeline([step(**common, **{key: PerSample(values) for key, values in own.items()})], device)
    for place, result in enumerate(together(samples)):
        alone = Pipeline([step(**common, **{key: values[place] for key, values in own.items()})], "cpu")
        assert_same([result], alone([samples[place]]))


def test_one_samples_padding_goes_through_its_own_table(device):
    steps = [Crop((2, 1), at=0, outside="pad", fill=PerSample([4, 5])), Normalize(PerSample([1, 3]))]
    assert Pipeline(steps, device)([[[np.uint8(9)]]] * 2)[1].tolist() == [[[6, 2]]]


def test_values_follow_their_samples_among_other_channel_counts(device):
    samples = [noise(2, 2, 3), noise(2, 2, 2), noise(2, 2, 3)]
    means = [(1, 2, 3), (4, 5), 6]
    results = Pipeline([Normalize(PerSample(means), layout="hwc")], device)(samples)
    assert_same(results, [sample - np.float32(mean) for sample, mean in zip(samples, means, strict=True)])


def test_points_are_flipped_as_each_sample_says(device):
    points, flags = np.float32(noise(4, 5, 3)), noise(3, 4) % 2
    pipeline = Pipeline([CoordFlip(*map(PerSample, flags), center=2)], device)
    expected = np.where(flags.T[:, None], 4 - points, points)
    assert_same(pipeline(points), expected)
    assert_same(pipeline(list(points)), expected)
    with pytest.raises(PixmillError, match="has values for 4 samples, but the batch has 3"):
        pipeline(points[:3])


@pytest.mark.parametrize("border", ["reflect101", "wrap", "constant"])
def test_an_anchor_may_differ_by_frame(device, border):
    clips, kernels = [noise(3, 6, 7, 2), noise(2, 5, 4, 2)], noise(3, 2, 5) % 4
    anchors = [[(0, 0), (4, 1), (-1, -1)], [(3, 0), (1, 1)]]
    options = {"anchor": PerSample(anchors), "border": border, "dtype": "float32"}
    own, common = (
        Filter(PerSample([kernels, kernels[:2]]), per_frame=True, **options),
        Filter(kernels[0], **options),
    )
    for step, weights in [(own, kernels), (common, kernels[[0, 0, 0]])]:
        for result, clip, places in zip(Pipeline([step], device)(clips), clips, anchors, strict=True):
            expected = [
                oracles.correlate(frame, kernel, None if -1 in place else place[::-1], border)
                for frame, kernel, place in zip(clip, weights, places, strict=False)
            ]
            assert_same(result, np.float32(expected))


def test_anchors_must_be_as_many_as_the_frames():
    with pytest.raises(PixmillError, match="kernels for 3 frames and anchors for 2"):
        Filter(np.ones((3, 3, 3)), "0,0/1,1", per_frame=True)
    with pytest.raises(PixmillError, match="there are 2 anchors for 3 frames"):
        Pipeline(["filter:sharpen:anchor=0,0/1,1"], "cpu")([noise(3, 4, 4, 1)])


def test_an_argument_that_all_samples_share_says_so():
    with pytest.raises(PixmillError, match="filter: border cannot be a PerSample"):
        Filter("sharpen", border=PerSample(["wrap", "clamp"]))


def test_a_mask_is_not_taken_for_the_numbers_of_bands():
    with pytest.raises(PixmillError, match="each a whole number"):
        Bands(np.array([True, False, True]))
