"""World files, and GDAL's other files beside a picture."""

import tarfile
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from job.folders import counts, pixels_of, run_here, save, tree
from PIL import Image

PLACES = np.arange(1, 13 * 18 + 1, dtype=np.uint8).reshape(13, 18)
"""Each pixel says which it is."""
WORLD = "3\n0.5\n0.25\n-2\n500000\n4000000\n"
AUX = """<PAMDataset><SRS>EPSG:32633</SRS><GeoTransform>700, 3, 1, 900, 2, -4</GeoTransform>
<GCPList><GCP Pixel="4.5" Line="6.5" X="1" Y="2"/></GCPList>
<PAMRasterBand band="1"><Metadata><MDI key="STATISTICS_MEAN">7</MDI></Metadata></PAMRasterBand>
</PAMDataset>"""


def by_world_file(text, x, y):
    a, d, b, e, c, f = map(float, text.split())
    return a * x + b * y + c, d * x + e * y + f


def by_transform(text, x, y):
    c, a, b, f, d, e = map(float, ElementTree.fromstring(text).findtext("GeoTransform").split(","))
    return a * (x + 0.5) + b * (y + 0.5) + c, d * (x + 0.5) + e * (y + 0.5) + f


@pytest.fixture
def src(tmp_path):
    (tmp_path / "src").mkdir()
    return tmp_path / "src"


def test_every_pixel_stays_where_it_is_on_the_map(src, tmp_path):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        save(src / f"{orientation}.png", PLACES, exif=exif)
        (src / f"{orientation}.PGW").write_text("\ufeff" + WORLD.replace(".", ",").replace("\n", " \r\n\r\n"))
        (src / f"{orientation}.png.aux.xml").write_text(AUX)
        (src / f"{orientation}.prj").write_text("PROJCS[]")
    steps = ["flip:x", "tile:12", "resize:4:method=nearest"]  # by thirds, so that each middle is a pixel's
    summary = run_here(src, tmp_path / "out", steps, format="tiff")
    results = list((tmp_path / "out").glob("*.tif*[!lw]"))
    assert (counts(summary), summary.ignored, len(results)) == ((8, 0, 0), 0, 32)
    for path in results:
        new, old = np.indices((4, 4))[::-1], np.divmod(tifffile.imread(path).astype(int) - 1, 18)[::-1]
        (world,) = path.parent.glob(f"{path.stem}.t*w")
        aux = path.with_name(f"{path.name}.aux.xml").read_text()
        assert np.allclose(by_world_file(world.read_text(), *new), by_world_file(WORLD, *old), 0, 1e-6)
        assert np.allclose(by_transform(aux, *new), by_transform(AUX, *old), 0, 1e-6)
        point = ElementTree.fromstring(aux).find("GCPList/GCP")
        at = (float(point.get(axis)) - 0.5 for axis in ("Pixel", "Line"))
        assert np.allclose(by_transform(aux, *at), by_transform(AUX, 4, 6))
        assert "EPSG:32633" in aux and "STATISTICS" not in aux
        assert path.with_suffix(".prj").read_text() == "PROJCS[]"


def test_a_masks_position_follows_it_into_a_tree_and_a_shard(src, tmp_path):
    for folder, pixels in ("images", PLACES), ("masks", PLACES // 100):
        save(src / folder / "a.png", pixels)
        (src / folder / "a.wld").write_text(WORLD)
    run_here(src, tmp_path / "out", ["crop:4:at=2,0"], format="jpg")
    files = tree(tmp_path / "out")
    assert sorted(files) == ["images/a.jgw", "images/a.jpg", "masks/a.pgw", "masks/a.png"]
    assert files["images/a.jgw"] == files["masks/a.pgw"] == b"3\n0.5\n0.25\n-2\n500006\n4000001\n"
    run_here(src, tmp_path / "pack", ["crop:4:at=2,0"], pack="tar")
    with tarfile.open(tmp_path / "pack/shard-000000.tar") as shard:
        assert {"wld", "mask.wld"} < {name.partition(".")[2] for name in shard.getnames()}


def test_statistics_and_strays_are_ignored_and_damage_fails_its_picture(src, tmp_path):
    for name in "abc":
        save(src / f"{name}.tif", PLACES)
    (src / "a.tif.aux.xml").write_text("<PAMDataset><PAMRasterBand/></PAMDataset>")
    (src / "a.prj").write_text("of a shapefile")
    (src / "b.tfw").write_text(WORLD[:9])
    (src / "c.tif.aux.xml").write_text(AUX[:50])
    summary = run_here(src, tmp_path / "out", ["flip:x"])
    assert list(tree(tmp_path / "out")) == ["a.tif"] and summary.ignored_suffixes == {".xml": 2, ".prj": 1}
    assert sorted(each.error.split(":")[0] for each in summary.failures) == ["b.tfw", "c.tif.aux.xml, line 1"]


def test_no_data_that_is_marked_beside_a_tiff_is_not_blended(src, tmp_path):
    heights = np.where(PLACES > 100, 500, -9999).astype(np.int16)
    for name in "ab":
        tifffile.imwrite(src / f"{name}.tif", heights)
    run_here(src, tmp_path / "out", ["blur:3"])
    band = '<PAMRasterBand band="1"><NoDataValue>-9.999E+03</NoDataValue></PAMRasterBand>'
    (src / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    tifffile.imwrite(src / "b.tif.msk", np.uint8(255) * (heights > 0), compression="zlib")
    assert counts(run_here(src, tmp_path / "out", ["blur:3"])) == (2, 0, 0)
    assert counts(run_here(src, tmp_path / "out", ["blur:3"])) == (0, 2, 0)
    run_here(src, tmp_path / "pack", ["blur:3"], pack="npy", labels="none")
    for name, nodata, row in zip("ab", (-9999, -32768), np.load(tmp_path / "pack/images.npy"), strict=True):
        with tifffile.TiffFile(tmp_path / f"out/{name}.tif") as file:
            assert file.pages[0].nodata == nodata
            assert np.array_equal([file.asarray(), row[..., 0]], [np.where(heights > 0, 500, nodata)] * 2)


def test_what_a_format_cannot_say_is_counted(src, tmp_path):
    tags = [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0,) * 6), (42113, "s", 0, "7")]
    tifffile.imwrite(src / "a.tif", PLACES, extratags=tags)
    assert not run_here(src, tmp_path / "same", ["flip:x"]).notes
    notes = " ".join(run_here(src, tmp_path / "out", format="png").notes)
    assert "no-data" in notes and "position" in notes
    assert np.array_equal(pixels_of(tmp_path / "out/a.png"), PLACES)
