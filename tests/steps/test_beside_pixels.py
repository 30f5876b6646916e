"""Steps on files, which bring no-data, alpha, a stated range, masks and clips."""

import cv2
import numpy as np
import pytest
import tifffile
from chains import assert_same
from job.folders import pixels_of, run_here, save
from oracles import noise
from video.clips import make_clip

HOLE = -9999


def save_tiff(path, pixels, nodata=None, white=None):
    path.parent.mkdir(exist_ok=True)
    tags = [] if nodata is None else [(42113, "s", 0, str(nodata))]
    tifffile.imwrite(path, pixels, extratags=tags + ([(281, "H", 1, white)] if white else []))


def tiff_with_nodata(path):
    with tifffile.TiffFile(path) as file:
        return file.asarray().tolist(), file.pages[0].tags[42113].value


def test_rescale_keeps_no_data_apart(src, dst):
    save_tiff(src / "a.tif", np.int16([[HOLE, 100, 202, 355]]), HOLE)
    run_here(src, dst, ["rescale:p0,p100"])
    assert tiff_with_nodata(dst / "a.tif") == ([[0, 1, 102, 255]], "0")


@pytest.mark.parametrize(
    ("step", "padding"),
    [("letterbox:3x1", HOLE), ("crop:3x1:outside=pad", HOLE), ("letterbox:3x1:fill=0", 0)],
)
def test_padding_is_no_data(src, dst, step, padding):
    save_tiff(src / "a.tif", np.int16([[5]]), HOLE)
    run_here(src, dst, [step])
    assert tiff_with_nodata(dst / "a.tif") == ([[padding, 5, padding]], str(HOLE))


def test_no_data_is_normalized_to_the_mean(src, dst):
    save_tiff(src / "a.tif", np.int16([[HOLE, 30]]), HOLE)
    save_tiff(src / "b.tif", np.uint8([[255, 30]]), 255)
    save(src / "c.npy", np.float32([[np.nan, 30]]))
    run_here(src, dst, ["normalize:mean=10:std=5:shift=1"])
    assert_same([np.load(dst / f"{name}.npy") for name in "abc"], [np.float32([[[1, 5]]])] * 3)


def test_nan_in_any_file_does_not_spread(src, dst):
    heights = np.full((9, 9), 3, np.float32)
    heights[4, 4] = np.nan
    save(src / "a.npy", heights)
    save_tiff(src / "b.tif", heights)
    run_here(src, dst, ["blur:3"], format="npy")
    assert_same([np.load(dst / f"{name}.npy")[..., 0] for name in "ab"], [heights] * 2)


def test_a_stated_range_is_white(src, dst):
    save_tiff(src / "a.tif", np.uint16([[4095]]), white=4095)
    run_here(src, dst, ["letterbox:3x1", "normalize:unit=255"])
    np.testing.assert_allclose(np.load(dst / "a.npy"), [[[114, 255, 114]]], atol=0.04)


@pytest.mark.parametrize(
    ("steps", "name", "dtype"),
    [
        ("rescale:0,255:dtype=float32 blur:3", "a.tif", "float32"),
        ("filter:laplace:dtype=float32 blur:3", "a.npy", "float32"),
        ("normalize:layout=hwc:dtype=int16 flip", "a.npy", "int16"),
        ("filter:laplace:dtype=float32 rescale:p0,p100", "a.tif", "uint8"),
    ],
)
def test_the_last_step_that_sets_a_type_chooses_the_format(src, dst, steps, name, dtype):
    save_tiff(src / "a.tif", noise(6, 7))
    run_here(src, dst, steps.split())
    assert (np.load if name == "a.npy" else tifffile.imread)(dst / name).dtype == dtype


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("rescale:0,100", [26, 51, 255, 128]),
        ("rescale:p0,p100", [0, 13, 255, 128]),
        ("rescale:0,255:dtype=uint16 blur:3 rescale:0,65535", [10, 20, 200, 128]),
        ("filter:1:dtype=float32 resize:3 rescale:0,255", [10, 20, 200, 128]),
        ("rescale:0,255:dtype=float32 bands:2,3 rescale:0,1", [200, 128]),
        ("bands:3,3,0", [128, 128, 10]),
    ],
)
def test_alpha_keeps_its_opacity(src, dst, steps, expected):
    save(src / "a.png", np.full((2, 2, 4), (10, 20, 200, 128), np.uint8))
    run_here(src, dst, steps.split())
    assert pixels_of(dst / "a.png")[0, 0].tolist() == expected


def test_a_dark_result_of_rescale_fits_8_bits(src, dst):
    save_tiff(src / "a.tif", np.uint16([[0, 40]]))
    run_here(src, dst, ["rescale:0,1020:dtype=uint16"], format="bmp")
    assert pixels_of(dst / "a.bmp").tolist() == [[0, 10]]


def test_tiles_share_the_percentiles_before_them(src, dst):
    save(src / "a.npy", np.uint16([[0, 100, 400, 510]]))
    run_here(src, dst, ["rescale:p0,p100", "tile:2"])
    assert [np.load(dst / f"a_{x}_0.npy").ravel().tolist() for x in (0, 2)] == [[0, 50], [200, 255]]


def test_sharpness_is_the_same_at_any_depth(src, dst):
    grey = noise(20, 30)
    holed = np.pad(grey / 255, ((0, 0), (0, 9)), constant_values=np.nan)
    for name, pixels in enumerate([grey, grey * np.uint16(257), grey / 255, grey.astype(np.int16), holed]):
        save(src / f"{name}.npy", pixels)
    sharpness = cv2.Laplacian(grey, cv2.CV_64F).var()
    assert run_here(src, dst / "kept", [f"keep:min-sharpness={0.9 * sharpness}"]).done == 5
    assert run_here(src, dst / "dropped", [f"keep:min-sharpness={1.1 * sharpness}"]).dropped == 5


def test_a_mask_follows_a_volume_along_its_depth(src, dst):
    save(src / "images/a.npy", noise(3, 4, 5))
    save(src / "masks/a.npy", mask := noise(3, 4, 5) % 4)
    run_here(src, dst, ["resize:5x4x6"], volume=True, masks=src / "masks")
    assert np.load(dst / "images/a.npy").shape == (6, 4, 5, 1)
    assert_same([np.load(dst / "masks/a.npy")], [mask.repeat(2, axis=0)])


@pytest.fixture
def clip(src, tmp_path):
    src.mkdir()
    make_clip(src / "a.mp4")
    run_here(src, tmp_path / "plain", format="npy")
    return np.load(tmp_path / "plain/a.npy")


@pytest.mark.parametrize(("volume", "axes"), [(False, (1, 2, 3)), (True, None)])
def test_percentiles_are_of_each_frame_of_a_clip_unless_it_is_a_volume(src, dst, clip, volume, axes):
    run_here(src, dst, ["rescale:p5,p95"], format="npy", volume=volume)
    low, high = np.percentile(clip, [5, 95], axis=axes, keepdims=True)
    np.testing.assert_allclose(
        np.load(dst / "a.npy"), np.clip((clip - low) / (high - low), 0, 1) * 255, atol=0.501
    )


@pytest.mark.parametrize("depth", [5, 20])
def test_a_clip_is_resized_as_a_volume_into_anything_but_a_clip(src, dst, clip, depth):
    steps = [f"resize:64x48x{depth}:method=box"]
    run_here(src, dst / "array", steps, format="npy", volume=True)
    expected = clip.repeat(2, axis=0).reshape(depth, -1, *clip.shape[1:]).mean(axis=1)
    np.testing.assert_allclose(np.load(dst / "array/a.npy"), expected, atol=0.5)
    run_here(src, dst / "frames", steps, format="png", volume=True)
    assert sorted(int(path.stem) for path in (dst / "frames/a").iterdir()) == list(range(depth))
    assert "--format npy" in run_here(src, dst / "clip", steps, volume=True).failures[0].error


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("median:3x1", [HOLE, 20, 10, 20, HOLE, 7]),
        ("erode:3x1", [HOLE, 10, 5, 5, HOLE, 7]),
        ("dilate:3x1:border=constant:fill=99", [HOLE, 20, 20, 20, HOLE, 99]),
        ("color:contrast=0", [HOLE, 10, 10, 10, HOLE, 10]),
        ("noise:0 invert", [HOLE, -11, -21, -6, HOLE, -8]),
        ("erase:1", [HOLE] * 6),
    ],
)
def test_no_data_takes_no_part_in_tones_and_stays(src, dst, step, expected):
    save_tiff(src / "a.tif", np.int16([[HOLE, 10, 20, 5, HOLE, 7]]), HOLE)
    run_here(src, dst, step.split())
    assert tiff_with_nodata(dst / "a.tif") == ([expected], str(HOLE))


def test_no_tone_becomes_no_data(src, dst):
    save_tiff(src / "a.tif", np.uint8([[0, 255, 55]]), 0)
    run_here(src, dst, ["invert"])
    assert tiff_with_nodata(dst / "a.tif") == ([[0, 1, 200]], "0")


def test_clahe_counts_no_no_data(src, dst):
    seen = noise(16, 16) // 4 + 9
    save_tiff(src / "a.tif", np.pad(seen, ((0, 0), (0, 16)), constant_values=3), 3)
    run_here(src, dst, ["clahe:9:tiles=1"])
    result, wanted = tifffile.imread(dst / "a.tif"), cv2.createCLAHE(9, (1, 1)).apply(seen)
    assert (result[:, 16:] == 3).all() and np.array_equal(result[:, :16], np.where(wanted == 3, 2, wanted))


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("invert", [4095, 1095, 0]),
        ("color:brightness=2", [0, 4095, 4095]),
        ("clahe:9999:tiles=1", [1365, 2730, 4095]),
    ],
)
def test_tones_end_at_a_stated_white(src, dst, step, expected):
    save_tiff(src / "a.tif", np.uint16([[0, 3000, 4095]]), white=4095)
    run_here(src, dst, [step])
    assert tifffile.imread(dst / "a.tif").tolist() == [expected]


@pytest.mark.parametrize("step", ["dilate:3", "median:3", "color:contrast=0.5:hue=0.2", "clahe:tiles=2"])
def test_hidden_colours_change_no_tone_and_alpha_stays(src, dst, step):
    picture = noise(20, 20, 4)
    is_seen = picture[..., 3] > 80
    picture[..., 3] *= is_seen
    save(src / "a.png", picture)
    save(src / "b.png", picture * is_seen[..., None])
    run_here(src, dst, [step])
    first, second = (pixels_of(dst / f"{name}.png") for name in "ab")
    assert_same([first[is_seen], first[..., 3]], [second[is_seen], picture[..., 3]])
    assert (first != picture).any()


def test_each_frame_of_a_clip_has_its_own_noise(src, dst, monkeypatch):
    monkeypatch.setattr("pixmill.engine.process.clip_stream._MAX_BATCH_FRAMES", 2)
    src.mkdir()
    make_clip(src / "a.mp4")
    run_here(src, dst, ["erase:1:fill=128", "noise:9"], format="npy")
    frames = np.load(dst / "a.npy")
    assert len({frame.tobytes() for frame in frames}) == len(frames) > 2
