from dataclasses import replace

import numpy as np
import pytest
from job.folders import run_here
from made_files import noise, read
from made_tiffs import moved, ramp, rewritten, tiff

from pixmill.engine.batch import Batch
from pixmill.kernels.ops import Bands, Form, Linear

PLACES = ramp(30, 40) + 1
"""Each pixel says which it is. Padding is 0."""
PLACINGS = {
    "tiepoint": [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (2, 3, 0, 500000, 4000000, 0))],
    "matrix": [(34264, "d", 16, (3, 1, 0, 500, 2, -4, 0, 900, 0, 0, 0, 0, 0, 0, 0, 1))],
    "points": [(33922, "d", 18, (0, 0, 0, 10, 50, 0, 40, 0, 0, 12, 51, 0, 0, 30, 0, 9, 48, 0))],
}


def keys(is_point=False):
    entries = 1, 1, 0, 2, 1025, 0, 1, 2 if is_point else 1, 1026, 34737, 8, 0
    return [(34735, "H", 12, entries), (34737, "s", 0, " Zürich|".encode("latin-1"))]


def on_the_map(page, x, y):
    """The middles of those pixels, as the GeoTIFF standard defines it."""
    half = 0 if page.tags[34735].value[7] == 2 else 0.5
    raster = np.array([x + half, y + half, np.ones_like(x)])
    if 34264 in page.tags:
        return np.reshape(page.tags[34264].value, (4, 4))[:2, [0, 1, 3]] @ raster
    points = np.reshape(page.tags[33922].value, (-1, 6))
    if 33550 in page.tags:
        return ((raster[:2].T - points[0, :2]) * page.tags[33550].value[:2] * (1, -1) + points[0, 3:5]).T
    return np.linalg.solve(np.column_stack([points[:, :2], np.ones(3)]), points[:, 3:5]).T @ raster


@pytest.mark.parametrize("is_point", [False, True])
@pytest.mark.parametrize("placing", PLACINGS)
def test_every_pixel_stays_where_it_is_on_the_map(placing, is_point):
    for orientation in range(1, 9):
        data = tiff(PLACES, extratags=[*PLACINGS[placing], *keys(is_point), (274, "H", 1, orientation)])
        before = rewritten(read(data, as_stored=True)).pages[0]
        for steps in (
            ["crop:18x12:at=7,5", "resize:6x4"],  # by thirds, so that each middle is a pixel's
            ["flip:x", "crop:50:outside=pad", "flip:y"],
            ["rotate:90:expand=true", "pad:multiple=16"],
        ):
            page = rewritten(moved(read(data), *steps)).pages[0]
            y, x = np.nonzero(result := page.asarray())
            old_y, old_x = np.divmod(result[y, x].astype(int) - 1, 40)
            assert np.allclose(on_the_map(page, x, y), on_the_map(before, old_x, old_y), rtol=0, atol=1e-6)


@pytest.mark.parametrize("placing", PLACINGS)
def test_a_warped_pixel_is_within_a_pixel_of_its_place(placing):
    picture = read(tiff(PLACES, extratags=[*PLACINGS[placing], *keys()]))
    before, page = (
        rewritten(each).pages[0] for each in (picture, moved(picture, "affine:rotate=25:shear=9"))
    )
    y, x = np.nonzero(result := page.asarray())
    old_y, old_x = np.divmod(result[y, x].astype(int) - 1, 40)
    corner, *others = on_the_map(before, np.array([0, 1, 0]), np.array([0, 0, 1])).T
    errors = np.linalg.solve((others - corner).T, on_the_map(page, x, y) - on_the_map(before, old_x, old_y))
    assert 0.4 < abs(errors).max() <= 0.5 + 1e-6


def test_polynomials_that_cannot_follow_a_turn_are_counted(src, dst):
    src.mkdir()
    (src / "a.tif").write_bytes(tiff(PLACES, extratags=[(50844, "d", 92, np.arange(92.0))]))
    assert any("position in the world left out" in note for note in run_here(src, dst, ["rotate:9"]).notes)


def test_north_up_stays_a_tiepoint_and_the_keys_stay_as_they_are():
    file = rewritten(moved(read(tiff(PLACES, extratags=PLACINGS["tiepoint"] + keys())), "crop:20:at=10,5"))
    tags = file.pages[0].tags
    assert tags[33922].value == (0, 0, 0, 500240, 3999960, 0) and tags[33550].value == (30, 20, 0)
    file.filehandle.seek(tags[34737].valueoffset)
    assert tags[34735].value == keys()[0][3] and file.filehandle.read(9) == b" Z\xfcrich|\0"


def test_a_satellites_polynomials_follow():
    rpc = np.arange(92.0) + 10
    result = rewritten(moved(read(tiff(PLACES, extratags=[(50844, "d", 92, rpc)])), "flip:x", "resize:40x10"))
    after = np.array(result.pages[0].tags[50844].value)
    for ratio in -1, 0.3:  # of the two polynomials
        line, sample = rpc[2:4] + ratio * rpc[7:9]
        assert after[2:4] + ratio * after[7:9] == pytest.approx([(line - 1) / 3, 39 - sample])


def test_gdals_metadata_goes_on_without_its_statistics():
    items = '<Item name="SENSOR">a &amp; b</Item><Item name="SCALE" sample="0" role="scale">0.1</Item>'
    text = f'<GDALMetadata>{items}<Item name="STATISTICS_MEAN" sample="0">7</Item></GDALMetadata>'
    picture = read(tiff(PLACES, extratags=[(42112, "s", 0, text)]))
    assert "statistics" in picture.notes[0]
    assert (
        rewritten(moved(picture, "flip:x")).pages[0].tags[42112].value
        == f"<GDALMetadata>{items}</GDALMetadata>"
    )


def test_what_is_said_of_a_band_follows_it():
    items = '<Item sample="1" role="description">red</Item><Item sample="1" role="scale">0.1</Item>'
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    picture = read(tiff(ramp(2, 5, 6), photometric="minisblack", planarconfig="separate", extratags=tags))

    def after(op):
        (motion,) = Batch.of("image", Form(np.array([[1, 5, 6]]), 2, picture.pixels.dtype)).then(op).motions
        result = replace(picture, pixels=op.formula(picture.pixels, 0), space=picture.space.moved(motion))
        return rewritten(result).pages[0].tags[42112].value

    assert items.replace('"1"', '"0"') in after(Bands((1, 0)))
    rescaled = after(Linear(np.tile([0, 2, 0], (2, 1)), picture.pixels.dtype))
    assert "red" in rescaled and "scale" not in rescaled
    for step, is_calibrated in ("gaussian:1", True), ("blur:3", True), ("filter:sobel-x", False):
        assert ("scale" in rewritten(moved(picture, step)).pages[0].tags[42112].value) == is_calibrated


@pytest.mark.parametrize(
    ("dtype", "text", "nodata"),
    [
        ("int16", "-9999", -9999),
        ("uint8", "-9999", None),
        ("float32", "nan", np.nan),
        ("float32", "-3.40282e+38", np.float32(-3.40282e38)),
        ("float64", "-1.7976931348623157e+308", np.nan),
        ("uint32", "4294967295", -(2**31)),
    ],
)
def test_no_data_is_kept(dtype, text, nodata):
    samples = np.array([[7, 0 if nodata is None else float(text)]], dtype)
    picture = read(tiff(samples, extratags=[(42113, "s", 0, text)]))
    np.testing.assert_equal(picture.nodata, nodata)
    np.testing.assert_equal(picture.pixels.ravel(), [7, nodata or 0])
    assert float(rewritten(picture).pages[0].tags.valueof(42113, 0)) == pytest.approx(
        nodata or 0, nan_ok=True
    )


def test_an_internal_mask_is_alpha_or_no_data():
    is_valid = noise(30, 40) > 99
    mask = is_valid, {"subfiletype": 4, "photometric": "mask"}
    preview = is_valid[::2, ::2], {"subfiletype": 5, "photometric": "mask"}
    picture = read(tiff(noise(30, 40, 3), mask, preview))
    assert picture.alpha and np.array_equal(picture.pixels, [np.dstack([noise(30, 40, 3), 255 * is_valid])])
    for dtype, nodata in ("float32", np.nan), ("int16", -32768):
        picture = read(tiff(PLACES.astype(dtype), mask))
        np.testing.assert_equal(picture.nodata, nodata)
        np.testing.assert_equal(picture.pixels[0, ..., 0], np.where(is_valid, PLACES.astype(dtype), nodata))


def test_no_data_in_a_palette_is_transparent():
    colors = np.full((3, 256), 0x8080, np.uint16)
    picture = read(tiff(np.array([[0, 1]], np.uint8), colormap=colors, extratags=[(42113, "s", 0, "0")]))
    assert picture.nodata is None and picture.pixels[0, 0].tolist() == [[128, 128, 128, 0], [128] * 3 + [255]]


def test_alpha_that_may_be_unexpected_is_counted():
    bands = ramp(8, 8, 4)
    assert "nowhere opaque" in read(tiff(bands)).notes[0]
    assert not read(tiff(np.full_like(bands, 65535))).notes
    band = read(tiff(bands, extrasamples=[0]))
    assert not band.alpha and not band.notes and band.pixels.shape[3] == 4
    mask = np.ones((8, 8), bool), {"photometric": "mask", "subfiletype": 4}
    assert "mask read as alpha" in read(tiff(bands[..., 0], mask)).notes[0]


@pytest.mark.parametrize("format", ["png", "tiff"])
def test_a_shard_counts_the_positions_that_it_leaves_out(tmp_path, format):
    (tmp_path / "a.tif").write_bytes(tiff(PLACES, extratags=PLACINGS["tiepoint"]))
    summary = run_here(tmp_path / "a.tif", tmp_path / "o", format=format, pack="tar")
    assert ("position in the world left out" in str(summary.notes)) == (format == "png")
