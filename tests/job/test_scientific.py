"""Maps, stacks and scans with their masks, from folder to folder."""

import json
import os
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import tifffile
from job.folders import counts, noise, run_here

from pixmill.engine.codecs.stills import codec_of

CLASSES = np.kron(noise(1, (6, 4, 5)) % 3, np.ones((1, 8, 8), np.uint8))
AFFINE = np.diag([0.5, 0.5, 2, 1])
ON_THE_MAP = [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0, 0, 0, 5000, 9000, 0))]


def save_tiff(path, array, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, array, **settings)


def save_nifti(path, volume):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(volume.T, AFFINE, dtype=volume.dtype), path)


def scan(seed=0):
    """Its thousands are the classes."""
    return CLASSES.astype(np.int16) * 1000 + noise(seed, CLASSES.shape)


def test_tiles_of_a_map_and_of_its_mask_keep_their_places(src, dst):
    bands = {"photometric": "minisblack", "planarconfig": "separate", "compression": "lzw"}
    save_tiff(src / "images/a.tif", scan(), extratags=[*ON_THE_MAP, (42113, "s", 0, "-1")], **bands)
    save_tiff(src / "masks/a.tif", CLASSES[0].astype(np.uint32) << 30, extratags=ON_THE_MAP)
    assert counts(run_here(src, dst, ["tile:24"])) == (1, 0, 0)
    image, mask = (tifffile.TiffFile(dst / folder / "a_16_8.tif").pages[0] for folder in ("images", "masks"))
    assert image.tags[33922].value == mask.tags[33922].value == (0, 0, 0, 5480, 8760, 0)
    assert np.array_equal(image.asarray(), scan()[:, 8:, 16:].transpose(1, 2, 0)) and image.nodata == -1
    assert mask.dtype == np.uint32 and np.array_equal(mask.asarray() >> 30, CLASSES[0, 8:, 16:])


def test_masks_in_tiff_are_shown_as_before(src, dst):
    colors = noise(0, (3, 256)).astype(np.uint16) * 257
    masks = {"a": (CLASSES[0] > 0, {}), "b": (CLASSES[0], {"colormap": colors}), "c": (-scan()[0], {})}
    for name, (values, settings) in masks.items():
        save_tiff(src / f"images/{name}.tif", scan()[0])
        save_tiff(src / f"masks/{name}.tif", values, **settings)
    assert counts(run_here(src, dst, ["flip:y"], masks=src / "masks")) == (3, 0, 0)
    for name, (values, _) in masks.items():
        before, after = (tifffile.TiffFile(folder / f"masks/{name}.tif").pages[0] for folder in (src, dst))
        assert np.array_equal(after.asarray(), values[::-1]) and np.array_equal(
            after.colormap, before.colormap
        )
        assert (after.dtype, after.photometric) == (before.dtype, before.photometric)


@pytest.mark.parametrize("is_named", [False, True])
def test_the_channels_and_the_mask_of_an_nnunet_case_move_together(src, dst, is_named):
    cases = [f"liver_{number:04}" for number in range(3)]
    for case in cases:
        save_nifti(src / f"labelsTr/{case}.nii.gz", CLASSES)
        for channel in range(2):
            save_nifti(src / f"imagesTr/{case}_000{channel}.nii.gz", scan(channel))
    (src / "dataset.json").write_text(json.dumps({"labels": {"background": 0}, "file_ending": ".nii.gz"}))
    options = {"masks": src / "labelsTr"} if is_named else {}
    summary = run_here(src, dst, ["crop:16x16x4:pos=random", "flip:z"], volume=True, **options)
    assert counts(summary) == (6, 0, 0) and not summary.warnings
    for case in cases:
        mask = nibabel.load(dst / f"labelsTr/{case}.nii.gz")
        assert mask.shape == (16, 16, 4) and mask.get_data_dtype() == np.uint8
        for channel in range(2):
            image = nibabel.load(dst / f"imagesTr/{case}_000{channel}.nii.gz")
            assert np.array_equal(image.get_fdata() // 1000, mask.dataobj)
            assert np.array_equal(image.affine, mask.affine) and image.affine[2, 2] == -2


def test_a_volumes_mask_is_never_blended(src, dst):
    save_nifti(src / "imagesTr/a_1.nii", scan())
    save_nifti(src / "labelsTr/a_1.nii", CLASSES * 50.0)
    assert counts(run_here(src, dst, ["gaussian:1", "resize:25x21"], volume=True)) == (1, 0, 0)
    mask = nibabel.load(dst / "labelsTr/a_1.nii")
    assert np.unique(mask.dataobj).tolist() == [0, 50, 100] and mask.get_data_dtype() == np.float64
    assert mask.header.get_zooms() == pytest.approx((0.8, 16 / 21, 2))


def test_a_blur_mixes_neither_channels_nor_times(src, dst):
    stack = np.broadcast_to(np.arange(6, dtype=np.uint16).reshape(2, 1, 3, 1, 1) * 999, (2, 5, 3, 9, 9))
    save_tiff(src / "a.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    assert counts(run_here(src, dst, ["gaussian:1"], volume=True)) == (1, 0, 0)
    assert np.array_equal(tifffile.imread(dst / "a.tif"), stack)


def test_a_missing_extra_is_named(src, dst, monkeypatch):
    save_nifti(src / "a.nii.gz", scan())
    codec_of.cache_clear()
    monkeypatch.setitem(sys.modules, "nibabel", None)
    monkeypatch.delitem(sys.modules, "pixmill.engine.codecs.nifti", raising=False)
    assert "pixmill[medical]" in str(run_here(src, dst).failures)


def test_a_workers_memory_does_not_grow_with_the_files(tmp_path):
    """tifffile leaves each file's bytes in a cycle of few objects, which the collector is slow to notice."""
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2000, 2000), np.uint16))
    (tmp_path / "in").mkdir()
    for number in range(80):
        os.link(tmp_path / "a.tif", tmp_path / f"in/{number}.tif")
    script = """from resource import RUSAGE_CHILDREN, getrusage
from pixmill.engine import run
assert run("in", "out", ["crop:8"], "cpu", workers=1).done == 80
print(getrusage(RUSAGE_CHILDREN).ru_maxrss)"""
    assert int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) < 350_000  # kB


@pytest.mark.parametrize(
    ("bits", "level", "wanted"), [(12, 1000, 1000), (16, 1000, 1000), (16, 65535, 65534)]
)
def test_what_a_mask_hides_is_no_data_in_an_array(src, dst, bits, level, wanted):
    valid = np.add.outer(np.arange(40), np.arange(40)) > 30
    src.mkdir(exist_ok=True)
    with tifffile.TiffWriter(src / "a.tif") as file:
        file.write(np.uint16(level) * valid, bitspersample=bits, metadata=None)
        file.write(valid, photometric="mask", subfiletype=4, metadata=None)
    run_here(src, dst, "gaussian:2", pack="npy")
    (row,) = np.load(dst / "images.npy")
    index = json.loads((dst / "index.json").read_text())
    assert np.array_equal(row[..., 0], np.where(valid, wanted, 65535)) and index["nodata"] == [65535]
    assert index.get("white") == ([4095] if bits == 12 else None)


def test_the_mask_of_many_bands_can_be_picked_for_an_array(src, dst):
    valid = np.add.outer(np.arange(40), np.arange(40)) > 30
    src.mkdir(exist_ok=True)
    with tifffile.TiffWriter(src / "a.tif") as file:
        file.write(np.ones((40, 40, 5), "u2"), photometric="minisblack", planarconfig="contig", metadata=None)
        file.write(valid, photometric="mask", subfiletype=4, metadata=None)
    run_here(src, dst, "bands:0,1,5", pack="npy")
    assert np.array_equal(np.load(dst / "images.npy")[0, ..., -1] > 0, valid)
