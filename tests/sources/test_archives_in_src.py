"""Archives among plain files, and whole runs on them."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from job.folders import COMMAND, counts, tree
from sources.archives import faults, is_wanted, picture, samples, scanned, seen, unpack, write, write_parquet

from pixmill.engine import PixmillError, run
from pixmill.engine.sources import open_files, open_source

pytestmark = pytest.mark.workers("threads")

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"


def convert(src, dst, **options):
    return run(src, dst, ["flip:x"], device="cpu", **{"workers": 1, **options})


def test_a_folder_without_archives_loads_none_of_their_code(src):
    code = (
        "import sys; from pixmill.engine.sources import open_source; "
        "assert open_source(sys.argv[1]).scan(lambda name: '.png' in name).names == ['a.png']; "
        "assert not [name for name in sys.modules if 'sources.archives' in name]"
    )
    subprocess.run([sys.executable, "-c", code, unpack(src, {"a.png": b"", "b.md": b""})], check=True)


def test_only_archives_that_clash_get_folders_of_their_own(src):
    same = {"classes.txt": b"cat"}
    write(src / "0.tar", {"a.png": b"0"})
    write(src / "1.tar", {"a.png": b"1", "b.png": b"1"})
    write(src / "2.zip", {"sub/plain.png": b"2"})
    write(src / "3.tar", {"c.png": b"3", "c.txt": b"of the PNG"})
    write(src / "4.tar", {"c.jpg": b"4"})
    write(src / "sub/images.zip", {"d.png": b"5", "README.md": b"one", **same})
    write(src / "sub/captions.zip", {"d.txt": b"6", "README.md": b"another", **same})
    unpack(src, {"sub/plain.png": b"7"})
    assert seen(src) == {
        "0.tar/a.png": b"0",
        "1.tar/a.png": b"1",
        "1.tar/b.png": b"1",
        "2.zip/sub/plain.png": b"2",
        "3.tar/c.png": b"3",
        "3.tar/c.txt": b"of the PNG",
        "4.tar/c.jpg": b"4",
        "sub/d.png": b"5",
        "sub/d.txt": b"6",
        "sub/plain.png": b"7",
        "sub/classes.txt": b"cat",
    }


@pytest.mark.parametrize("folder", ["", "export/"])
def test_an_archive_that_is_unpacked_is_not_read_twice(src, folder):
    write(src / "export.tar.gz", files := samples(4))
    unpack(src / folder, edited := files | {"class0/000.txt": b"mended"})
    expected = {folder + name: data for name, data in edited.items()}
    assert (seen(src), scanned(src)[1].ignored_suffixes) == (expected, {".gz": 1})
    (src / folder / "class1/001.png").unlink()
    del expected[f"{folder}class1/001.png"]
    assert seen(src) == expected
    assert f"such as {folder}class1/001.png" in scanned(src)[1].unreadable["export.tar.gz"].cause


def test_a_pack_inside_src_is_an_input_only_where_there_is_no_other(src):
    write(src / "pack/shard-000000.tar", {"0.png": b"packed"})
    unpack(src, {"pack/index.json": b'{"pixmill": 1}'})
    assert "pack/0.png" in seen(src)
    unpack(src, {"a.png": b"raw"})
    assert "pack/0.png" not in seen(src) and "0.png" in seen(src / "pack")
    write(src / "dst/own.tar", {"1.png": b""})
    assert "dst/1.png" not in open_source(src).scan(is_wanted, str(src / "dst")).names
    assert open_files(src / "dst").scan(lambda _: True).names == ["own.tar"]


def test_what_a_source_says_of_a_member(src):
    path = write(src / "sub/a.zip", {"cats/a.png": b"cat", "notes.md": b"notes"})
    path.chmod(0o600)
    source, listing = scanned(src)
    assert (list(listing.modes), list(listing.inodes), listing.archives) == ([0o600], [0], [str(path)])
    assert source.path("sub/cats/a.png") == f"{path}/cats/a.png"
    assert all(map(source.has, ["sub/cats/a.png", "sub/cats", "sub/notes.md", "sub/a.zip"]))
    assert not source.has("sub/cats/b.png") and source.can_read("sub/cats/a.png")
    assert Path(source.file("sub/cats/a.png")).read_bytes() == b"cat"
    path.unlink()
    assert not source.can_read("sub/cats/a.png")


def test_one_archive_is_a_folder_that_paths_lead_into(src):
    path = write(
        src / "a.zip", {"data.yaml": b"names", "train/a.png": b"a", "train/b.png": b"b", "val/c.png": b"c"}
    )
    unpack(src, {"beside.png": b""})
    source = open_source(path)
    assert (source.home, source.only, source.has("beside.png")) == (str(path), "", False)
    with pytest.raises(FileNotFoundError):
        source.read("beside.png")
    assert seen(path / "train") == {"a.png": b"a", "b.png": b"b"}
    assert seen(source.path("train/a.png")) == {"a.png": b"a"}
    assert open_source(path / "train").read("../data.yaml") == b"names"
    with pytest.raises(PixmillError, match="no such file or folder"):
        open_source(path / "test")
    assert [*faults(scanned(unpack(src, {"b.zip": b"PK"}) / "b.zip")[1])] == ["b.zip"]
    assert seen(unpack(src / "folder.zip", {"a.png": b"a"})) == {"a.png": b"a"}


def test_listing_and_reading_travel_to_other_processes(src):
    def spread(function, arguments):
        calls = pickle.loads(pickle.dumps((function, arguments)))
        return pickle.loads(pickle.dumps(list(map(*calls))))

    files = {f"{n}.png": str(n).encode() for n in range(500)}
    write(src / "a.tar", files)
    source = open_source(unpack(src, {"plain.png": b"plain"}))
    assert len(source.scan(is_wanted, spread=spread).names) == 501
    message = pickle.dumps(source.narrowed(names := ["7.png", "plain.png"]))
    assert len(message) < 1500
    for copy in map(pickle.loads, (message, pickle.dumps(source))):
        with copy.fetching(names, [1, 5]):
            assert list(map(copy.read, names)) == [b"7", b"plain"]


def test_a_command_that_reads_gzip_ends_quietly(src, dst):
    write(src / "a.tgz", samples(2))
    words = ["run", src, dst, "--pack", "tar", "--device", "cpu", "--workers", "1", "--quiet"]
    assert subprocess.run([*COMMAND, *words], capture_output=True, check=True).stderr == b""


def test_a_run_gives_the_bytes_of_the_unpacked_files(src, dst, tmp_path):
    clip = {"clip.mp4": (SAMPLE_DATA / "clips/rocket.mp4").read_bytes()}
    parts = {"a.tar": samples(4), "b.tgz": samples(4, 4), "c.zip": samples(4, 8) | clip}
    for name, files in parts.items():
        write(src / name, files)
        unpack(tmp_path / "plain", files)
    write_parquet(src / "d.parquet", [{"image": {"bytes": picture(20), "path": "row.png"}}])
    unpack(tmp_path / "plain", {"row.png": picture(20)})
    assert counts(convert(src, dst, workers=2)) == counts(convert(tmp_path / "plain", tmp_path / "expected"))
    assert tree(dst) == tree(tmp_path / "expected")
    assert counts(convert(src, dst)) == (0, 14, 0)

    before = tree(dst)
    os.truncate(src / "a.tar", 3584)
    summary = convert(src, dst, prune=True)
    assert ([failure.source for failure in summary.failures], tree(dst)) == (["a.tar"], before)
    (src / "a.tar").unlink()
    convert(src, dst, prune=True)
    assert "class0/000.png" not in tree(dst) and "class0/004.png" in tree(dst)


@pytest.mark.parametrize("labels", ["yolo", "annotations.json"])
@pytest.mark.workers("processes")
def test_labels_and_masks_in_an_archive_follow(tmp_path, dst, labels):
    archive = write(tmp_path / "export.zip", tree(SAMPLE_DATA / "labelled"))
    assert counts(convert(archive, dst, labels=labels, masks="masks")) == (4, 0, 0)
    convert(SAMPLE_DATA / "labelled", tmp_path / "expected", labels=labels, masks="masks")
    assert tree(dst) == tree(tmp_path / "expected")
