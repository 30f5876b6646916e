"""A JPEG whose pixels nothing changes keeps its coded picture."""

import io
import tarfile

import numpy as np
import pytest
from job.folders import counts, noise, pixels_of, run_here, save, tree
from made_profiles import P3
from PIL import Image

KINDS = {
    "plain.jpg": {"quality": 97},
    "full.jpg": {"subsampling": 0, "optimize": True},
    "progressive.jpeg": {"progressive": True},
    "restarts.jpg": {"restart_marker_blocks": 2},
    "wide.jpg": {"icc_profile": P3},
}


def exif(orientation=1):
    tags = Image.Exif()
    tags[274], tags[315] = orientation, "secret artist"
    return tags


@pytest.mark.parametrize("job", [{}, {"steps": ["keep:min-side=8"]}, {"dedupe": True}])
def test_the_pixels_stay_and_all_else_goes(src, dst, job):
    for seed, (name, settings) in enumerate(KINDS.items()):
        save(src / name, noise(seed), exif=exif(), xmp=b"secret", comment="secret", **settings)
        (src / name).write_bytes((src / name).read_bytes() + b"secret trailer")
    save(src / "grey.jpg", noise(9, (20, 30)))
    assert run_here(src, dst, **job).done == 6
    for name in [*KINDS, "grey.jpg"]:
        assert np.array_equal(pixels_of(dst / name), pixels_of(src / name))
        assert b"secret" not in (dst / name).read_bytes()
    with Image.open(dst / "wide.jpg") as image:
        assert image.info["icc_profile"] == P3


def test_a_shard_gets_the_same_file_and_metadata_on_request(src, dst, tmp_path):
    save(src / "a.jpg", noise(), exif=exif())
    run_here(src, dst, keep_metadata=True)
    run_here(src, tmp_path / "pack", keep_metadata=True, pack="tar")
    with tarfile.open(tmp_path / "pack/shard-000000.tar") as shard:
        (packed,) = (shard.extractfile(it).read() for it in shard if it.name.endswith(".jpg"))
    assert packed == tree(dst)["a.jpg"] and b"secret artist" in packed
    assert np.array_equal(pixels_of(io.BytesIO(packed)), pixels_of(src / "a.jpg"))


def test_what_changes_the_pixels_still_does_and_damage_fails(src, dst):
    save(src / "a.jpg", noise())
    save(src / "turned.jpg", noise(), exif=exif(6))
    (src / "cut.jpg").write_bytes((src / "a.jpg").read_bytes()[:-99] + b"\xff\xd9")
    assert counts(run_here(src, dst)) == (2, 0, 1)
    assert pixels_of(dst / "turned.jpg").shape == (30, 20, 3)
    assert counts(run_here(src, dst, quality=90)) == (2, 0, 1)
    assert not np.array_equal(pixels_of(dst / "a.jpg"), pixels_of(src / "a.jpg"))
    run_here(src, dst, color="gray")
    assert pixels_of(dst / "a.jpg").shape == (20, 30)
