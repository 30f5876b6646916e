import numpy as np
import pytest
import tifffile
from made_files import read
from made_tiffs import moved, ramp, rewritten, tiff

from pixmill.engine import PixmillError
from pixmill.engine.codecs.formats import TIFF
from pixmill.engine.codecs.picture import Planes, WriteOptions
from pixmill.engine.codecs.stills import encode_picture, write_planes

STACK = ramp(2, 5, 3, 6, 8)
"""Time, depth, channels, rows and columns."""


def stored(dialect, order, stack=STACK, **settings):
    """The file, and the array that it was given."""
    array = stack.transpose([*map("TZC".index, order), 3, 4])
    metadata = {"axes": order + "YX"} | settings.pop("metadata", {})
    flags = {} if dialect == "shaped" else {dialect: True}
    return tiff(array, photometric="minisblack", metadata=metadata, **flags, **settings), array


@pytest.mark.parametrize(
    ("dialect", "order", "settings"),
    [
        ("imagej", "TZC", {}),
        ("imagej", "TZC", {"truncate": True, "byteorder": ">"}),
        ("imagej", "TZC", {"compression": "zlib"}),
        *(("ome", order, {}) for order in ("TZC", "TCZ", "ZTC", "ZCT", "CTZ", "CZT")),
        ("shaped", "CZT", {}),
        ("shaped", "TCZ", {"truncate": True}),
    ],
)
@pytest.mark.parametrize("volume", [False, True])
def test_axes_are_the_files_own(tmp_path, dialect, order, settings, volume):
    data, array = stored(dialect, order, **settings)
    picture, lazy = read(data, volume=volume), read(data, volume=volume, lazy_bytes=0)
    if volume:
        expected = STACK.transpose(1, 3, 4, 0, 2).reshape(5, 6, 8, 6)
    else:
        expected = STACK.transpose(0, 1, 3, 4, 2).reshape(10, 6, 8, 3)
    assert np.array_equal(picture.pixels, expected) and picture.times == (2 if volume else 1)
    assert isinstance(lazy.pixels, Planes) and np.array_equal(lazy.pixels[:], expected)

    file = rewritten(picture)
    assert file.is_imagej == (dialect == "imagej") != file.is_ome
    assert file.series[0].axes == order + "YX" and np.array_equal(file.asarray(), array)
    write_planes(
        tmp_path / "a", ((each, None) for each in lazy.pixels), len(expected), lazy, WriteOptions(TIFF)
    )
    assert (tmp_path / "a").read_bytes() == encode_picture(picture, TIFF)


def test_imagejs_pixel_size_follows_a_resize():
    metadata = {"spacing": 2.5, "unit": "um", "finterval": 0.1, "mode": "composite"}
    data, _ = stored("imagej", "TZC", resolution=(4, 5), metadata=metadata)
    file = rewritten(moved(read(data), "resize:4x12"))
    assert file.pages[0].resolution == (2, 10)
    assert (metadata | {"unit": "micron", "frames": 2, "slices": 5}).items() <= file.imagej_metadata.items()


def test_omes_pixel_size_follows_a_resize():
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 900, "PhysicalSizeZUnit": "nm"}
    data, _ = stored("ome", "TZC", metadata=sizes | {"Channel": {"Name": ["a<b", "Cy5 µ", "c"]}})
    file = rewritten(moved(read(data, volume=True), "resize:4x12"))
    pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == pytest.approx([0.5, 0.1, 0.9])
    assert [channel["Name"] for channel in pixels["Channel"]] == ["a<b", "Cy5 µ", "c"]


def test_a_scans_resolution_follows_its_turn_and_a_resize():
    data = tiff(ramp(6, 8), resolution=(200, 100), resolutionunit="inch", extratags=[(274, "H", 1, 6)])
    page = rewritten(moved(read(data), "resize:3x8")).pages[0]
    assert (page.resolution, page.resolutionunit) == ((50, 200), tifffile.RESUNIT.INCH)


def test_a_cropped_volume_keeps_its_times():
    file = rewritten(moved(read(stored("imagej", "TZC")[0], volume=True), "crop:4x4x2:at=0,0,1"))
    assert np.array_equal(file.asarray(), STACK[:, 1:3, :, :4, :4])


@pytest.mark.parametrize("dialect", ["imagej", "ome"])
def test_a_stack_in_colour(dialect):
    stack = ramp(2, 5, 6, 8, 3, dtype=np.uint8)
    picture = read(tiff(stack, photometric="rgb", metadata={"axes": "TZYXS"}, **{dialect: True}), volume=True)
    assert picture.pixels.shape == (5, 6, 8, 6)
    assert np.array_equal(rewritten(picture).asarray(), stack)


def test_a_page_that_is_a_volume():
    data = tiff(ramp(5, 16, 16), volumetric=True, tile=(2, 16, 16), photometric="minisblack", metadata=None)
    assert np.array_equal(read(data).pixels[..., 0], ramp(5, 16, 16))


def test_a_stack_behind_one_directory_must_be_whole():
    with pytest.raises(PixmillError, match="truncated"):
        read(stored("imagej", "TZC", truncate=True)[0][:-9])


def test_no_series_is_lost():
    settings = {"ome": True, "photometric": "minisblack", "metadata": {"axes": "ZYX"}}
    picture = read(tiff(*STACK[:, :, 0], **settings))
    assert np.array_equal(rewritten(picture).asarray(), STACK[:, :, 0]) and "series" in picture.notes[0]
    with pytest.raises(PixmillError, match="2 series of different shapes"):
        read(tiff(STACK[0, :, 0], STACK[1, :2, 0], **settings))
    with pytest.raises(PixmillError, match="is 4x6 but page 1 is 8x6"):
        read(tiff(STACK[0, :, 0], STACK[1, :, 0, :, :4], **settings))


def test_one_file_of_an_ome_set_gives_its_own_planes():
    runs = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="15"><UUID FileName="{t}.tif">urn:{t}</UUID></TiffData>'
        for t in range(2)
    )
    sizes = 'SizeX="8" SizeY="6" SizeZ="5" SizeC="3" SizeT="2"'
    text = f'<OME UUID="urn:1"><Image><Pixels DimensionOrder="XYCZT" {sizes}>{runs}</Pixels></Image></OME>'
    data = tiff(STACK[1], photometric="minisblack", description=text, metadata=None)
    assert np.array_equal(read(data, volume=True).pixels, STACK[1].transpose(0, 2, 3, 1))


@pytest.mark.parametrize("dialect", ["imagej", "ome"])
def test_a_page_taken_from_a_stack_may_keep_its_description(dialect):
    description = rewritten(read(stored(dialect, "TZC")[0])).pages[0].description.encode()
    data = tiff(ramp(6, 8), description=description, metadata=None, compression="zlib")
    assert np.array_equal(read(data).pixels[0, ..., 0], ramp(6, 8))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_bands_that_were_saved_as_a_page_for_each_row_are_bands(compression):
    for bands in 2, 6, 13:
        pixels = ramp(40, 50, bands)
        picture = read(data := tiff(pixels, compression=compression))
        assert picture.kind == "image" and not picture.alpha and np.array_equal(picture.pixels, [pixels])
        result = rewritten(moved(picture, "flip:x"))
        assert np.array_equal(result.asarray(), pixels[:, ::-1]) and result.pages[0].photometric == 1
        assert read(data, volume=True).pixels.shape == (40, 50, bands, 1)
    assert read(tiff(ramp(6, 40, 50))).pixels.shape == (6, 40, 50, 1)


def test_depth_is_not_guessed_among_axes_without_names():
    data = tiff(ramp(5, 2, 8, 9))
    assert read(data).pixels.shape == (10, 8, 9, 1)
    with pytest.raises(PixmillError, match=r"5x2.*depth"):
        read(data, volume=True)
    for shape in (1, 5, 8, 9), (5, 8, 9, 1), (5, 8, 9, 3):
        assert read(tiff(ramp(*shape)), volume=True).pixels.shape[:3] == (5, 8, 9)


@pytest.mark.parametrize("layout", ["chw", "fchw", "cfhw", "cdhw", "fcdhw", "cfdhw"])
def test_a_layout_names_the_axes_of_a_stack_that_has_none(layout):
    order = layout[:-2].translate(str.maketrans("fdc", "TZC"))
    stack = STACK[: 2 if "T" in order else 1, : 5 if "Z" in order else 1]
    named, array = stored("shaped", "".join(axis for axis in "TZC" if axis not in order) + order, stack)
    array = array.squeeze()
    picture = read(tiff(array, photometric="minisblack"), layout=layout, volume="d" in layout)
    assert np.array_equal(picture.pixels, read(named, volume="d" in layout).pixels)
    file = rewritten(picture)
    assert file.series[0].axes == order + "YX" and np.array_equal(file.asarray(), array)


def test_a_layout_tells_channels_from_frames_and_yields_to_named_axes():
    pages = tiff(*ramp(5, 6, 8), metadata=None)
    assert read(pages, layout="chw").pixels.shape == (1, 6, 8, 5)
    assert read(pages, layout="hwc").pixels.shape == (5, 6, 8, 1)
    assert np.array_equal(read(tiff(ramp(9, 8, 200)), layout="hwc").pixels, [ramp(9, 8, 200)])
    assert read(tiff(ramp(5, 6, 8), metadata={"axes": "ZYX"}), layout="chw").pixels.shape == (5, 6, 8, 1)


def test_omes_significant_bits_are_a_stated_range():
    data, array = stored("ome", "TZC", metadata={"SignificantBits": 12})
    assert np.array_equal(read(data, depth=8).pixels[0, ..., 0], np.rint(array[0, 0, 0] / 4095 * 255))
    assert 'SignificantBits="12"' in rewritten(read(data)).ome_metadata
    for bits in 9, 16:  # later planes exceed the first
        data, _ = stored("ome", "TZC", metadata={"SignificantBits": bits})
        assert read(data).white is read(data, lazy_bytes=0).white is None
