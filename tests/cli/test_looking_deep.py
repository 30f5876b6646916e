"""stats, preview, diff and dry runs on every type and any number of bands."""

import json
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from job.folders import noise, pixels_of, save

from pixmill.engine.inspect import preview

pytestmark = pytest.mark.workers("threads")

NO_DATA = 42113


def tiff(path, pixels, nodata=None, white=None):
    tags = [] if nodata is None else [(NO_DATA, "s", 0, str(nodata))]
    if white:
        tags.append((281, "H", 1, white))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    planar = "contig" if pixels.ndim == 3 else None
    tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig=planar, extratags=tags)


def stats(pixmill, line):
    code, out, err = pixmill(f"stats {line} --json --device cpu --workers 1")
    assert code == 0, err
    return json.loads(out)


def test_stats_leave_out_and_count_what_is_missing(pixmill):
    heights = noise(1, (2, 20, 30, 6)).astype(np.int16) * 9 - 400
    heights[0, :4, :, 2] = heights[..., 5] = -9999
    tiff("s/a.tif", heights[0], nodata=-9999)
    floats = np.where(heights[1] == -9999, np.nan, heights[1]).astype(np.float32)
    save(Path("s/b.npy"), floats)
    found, known = stats(pixmill, "s --plot p.png"), np.ma.masked_equal(heights, -9999).reshape(-1, 6)
    for key, oracle in {"mean": known.mean, "std": known.std, "least": known.min, "most": known.max}.items():
        assert found[key] == [*(pytest.approx(each, rel=1e-12) for each in oracle(axis=0)[:5]), None]
    assert (found["missing"], found["pixels"]) == ([0, 0, 120, 0, 0, 1200], 1200)
    assert (found["types"], found["white"]) == ({"float32": 1, "int16": 1}, None)
    assert pixels_of("p.png").std() > 5


def test_stats_of_mixed_ranges_are_shares_of_white_or_name_the_mend(pixmill):
    twelve = noise(1, (20, 30)).astype(np.uint16) * 16
    tiff("in/b.tif", twelve, white=4095)
    found = stats(pixmill, "in --plot p.png")
    shares = np.stack([noise() / 255, np.dstack([twelve / 4095] * 3)]).reshape(-1, 3)
    assert np.allclose([found["mean"], found["std"]], [shares.mean(0), shares.std(0)], rtol=1e-12)
    assert (found["white"], found["types"]) == (1, {"uint16 up to 4095": 1, "uint8": 1})
    assert stats(pixmill, "in --depth 8")["types"] == {"uint8": 2}
    save(Path("in/c.npy"), np.float32(noise()))
    _, out, err = pixmill("stats in --device cpu --workers 1")
    assert "mean" not in out and "float32 and uint16 up to 4095 and uint8" in err and "rescale" in err


@pytest.mark.parametrize("value", [np.float32(0), np.float32(-1e30), np.uint16(9), np.float16("nan")])
def test_a_flat_set_is_plotted(pixmill, value):
    save(Path("s/a.npy"), np.full((4, 5), value))
    code, out, _ = pixmill("stats s --plot p.png --device cpu --workers 1")
    assert code == 0 and f"types     {value.dtype} (1)" in out and Path("p.png").exists()


@pytest.fixture
def cells(monkeypatch):
    """What a preview has drawn, input and result in turn."""
    drawn, draw = [], preview.draw_cell
    monkeypatch.setattr(preview, "draw_cell", lambda shown, rest: drawn.append(shown) or draw(shown, rest))
    return drawn


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int16", "int32", "float16", "float32"])
def test_a_preview_stretches_input_and_result_alike(pixmill, cells, dtype):
    save(Path("s/a.npy"), np.tile(np.arange(20, 120), (30, 1)).astype(dtype))
    assert pixmill("preview s p.png cmn:50x30:at=0,0:mirror=true:mean=auto")[0] == 0
    before, after = cells
    assert before.notes == after.notes == [f"{dtype} shown from 20 to 119"]
    assert (before.pixels.min(), before.pixels.max()) == (0, 255)
    assert np.array_equal(after.pixels, before.pixels[:, 49::-1])
    assert pixmill(f"preview s p.png rescale:0,200:dtype={dtype}")[0] == 0
    assert cells[3].span != before.span and np.ptp(cells[3].pixels) == 255


def test_a_preview_shows_bands_and_no_data(pixmill, cells):
    bands = noise(1, (40, 40, 6)).astype(np.int16)
    bands[:10] = -9999
    tiff("s/a.tif", bands, nodata=-9999)
    assert pixmill("preview s p.png bands:5,4,3 normalize:preset=imagenet")[0] == 0
    for cell, picks in zip(cells, ([0, 1, 2], [5, 4, 3]), strict=True):
        assert abs(cell.pixels[10:] - bands[10:, :, picks]).max() <= 3
        assert len(np.unique(cell.pixels[:10].reshape(-1, 3), axis=0)) == 2
    assert cells[0].notes[1:] == ["bands 0,1,2 of 6", "no data chequered"]


def test_diff_sees_one_level_of_any_band(pixmill):
    deep, bands = noise().astype(np.uint16) * 257, noise(1, (20, 30, 6)).astype(np.float32)
    bands[0, 0, 0] = np.nan
    for side, change in (("x", 0), ("y", 1)):
        deep[3, 4, 1] ^= change
        bands[3, 4, 5] += change / 4
        tiff(f"{side}/bands.tif", bands)
        Path(side, "deep.png").write_bytes(imagecodecs.png_encode(deep))
    found = json.loads(pixmill("diff x y --json")[1])["different"]
    assert [(each["source"], each["largest"]) for each in found] == [("deep.png", 1), ("bands.tif", 0.25)]
    assert pixmill("diff x y --tolerance 1")[0] == 0
    for format in ("tiff", "jp2", "jxl", "ppm", "npy"):
        pixmill(f"run x/deep.png {format} --format {format} --quality 100 --device cpu --workers 1")
        assert pixmill(f"diff x/deep.png {format}/deep.{format}")[0] == 0


def test_diff_takes_no_band_for_transparency_and_no_type_for_another(pixmill):
    tiff("four.tif", np.dstack([noise(), np.full((20, 30), 255, np.uint8)]))
    assert "[20, 30, 4] in B" in pixmill("diff in/a.png four.tif")[1]
    Path("deep.png").write_bytes(imagecodecs.png_encode(noise().astype(np.uint16) * 257))
    assert "uint8 in A and uint16 in B" in pixmill("diff in/a.png deep.png --tolerance 1e9")[1]
    assert pixmill("diff in/a.png deep.png --depth 8")[0] == 0


def test_a_dry_run_names_each_operation(pixmill):
    tiff("s/a.tif", noise(1, (20, 30, 6)).astype(np.int16), nodata=0)
    _, out, err = pixmill("run s o bands:3,1 blur:3 rescale:p1,p99:dtype=float32 normalize --dry-run")
    for words in ("pick bands 3,1", "mark no-data", "stretch from p1 to p99", "store 30x20 float32"):
        assert words in out + err


def test_channel_first_arrays_and_time_series_are_measured_and_shown_by_band(pixmill, cells):
    save(Path("s/a.npy"), planes := noise(1, (3, 20, 30)))
    assert np.allclose(stats(pixmill, "s --layout chw")["mean"], planes.mean((1, 2)))
    assert pixmill("preview s p.png flip:x --layout chw")[0] == 0
    assert np.array_equal(cells[1].pixels, planes.transpose(1, 2, 0)[:, ::-1])
    for series in (noise(2, (4, 5, 20, 30, 3)), np.int16(noise(2, (4, 5, 20, 30, 3)))):
        save(Path("s/a.npy"), series)
        found = stats(pixmill, "s --layout fdhwc --volume")
        assert np.allclose(found["std"], series.std((0, 1, 2, 3))) and found["frames"] == 20
    assert pixmill("preview s p.png --layout fdhwc --volume")[0] == 0
    assert abs(cells[-1].pixels - series[0, 2]).max() <= 3


def test_diff_compares_a_time_series_with_its_array(pixmill):
    stack = noise(1, (3, 5, 2, 8, 9)).astype(np.uint16)
    tifffile.imwrite("a.tif", stack, imagej=True)
    pixmill("run a.tif o --volume --format npy --device cpu --workers 1")
    assert np.load("o/a.npy").shape == (3, 5, 8, 9, 2)
    assert pixmill("diff a.tif o/a.npy")[0] == 0


@pytest.mark.parametrize(
    ("dtype", "bands", "steps"), [("u1", 3, ""), ("u2", 1, ""), ("u2", 5, ""), ("u1", 5, "bands:0,1,2")]
)
def test_stats_leave_out_what_a_mask_hides(pixmill, dtype, bands, steps):
    values, valid = noise(1, (20, 30, bands)).astype(dtype), noise(2, (20, 30)) > 99
    Path("maps").mkdir()
    with tifffile.TiffWriter("maps/a.tif") as file:
        looks = {"photometric": "rgb" if bands == 3 else "minisblack", "metadata": None}
        file.write(values.squeeze(), planarconfig="contig" if bands > 1 else None, **looks)
        file.write(valid, photometric="mask", subfiletype=4, metadata=None)
    found = stats(pixmill, f"maps crop:16x10:at=1,2 flip:x {steps}")
    kept = values[2:12, 1:17, : 3 if steps else bands][valid[2:12, 1:17]]
    measured = np.array([found["mean"], found["std"]])[:, : kept.shape[1]]
    assert np.allclose(measured, [kept.mean(0), kept.std(0)], rtol=1e-13)


@pytest.mark.parametrize("large_bytes", [10**6, 1000])
@pytest.mark.parametrize("words", ["", "flip:z --volume"])
def test_stats_leave_out_what_each_pages_mask_hides(pixmill, monkeypatch, large_bytes, words):
    for module in ("context", "reading"):
        monkeypatch.setattr(f"pixmill.engine.process.{module}.LARGE_BYTES", large_bytes)
    values, valid = noise(1, (3, 20, 30)), noise(2, (3, 20, 30)) > 99
    with tifffile.TiffWriter("a.tif") as file:
        for page, mask in zip(values, valid, strict=True):
            file.write(page, metadata=None)
            file.write(mask, photometric="mask", subfiletype=4, metadata=None)
    found, kept = stats(pixmill, f"a.tif {words}"), values[valid]
    assert [found["mean"][0], found["std"][0]] == pytest.approx([kept.mean(), kept.std()], rel=1e-13)


@pytest.mark.parametrize("steps", ["resize:13", "gaussian:2 --color rgb", "rotate:90 blur:5"])
def test_no_white_from_under_a_mask_is_mixed_into_stats(pixmill, steps):
    valid = np.add.outer(np.arange(40), np.arange(40)) > 30
    with tifffile.TiffWriter("a.tif") as file:
        file.write(np.uint16(1000) * valid, metadata=None)
        file.write(valid, photometric="mask", subfiletype=4, metadata=None)
    assert pixmill("run a.tif tiles tile:20")[0] == 0
    for source in ("a.tif", "tiles"):
        found = stats(pixmill, f"{source} {steps}")
        assert (set(found["mean"]), set(found["std"])) == ({1000}, {0})
