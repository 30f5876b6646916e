import io
import json
import os
import subprocess
import tarfile

import numpy as np
import pytest
import tifffile
import webdataset
from job.folders import COMMAND, counts, fill, in_every_process, noise, numbered, run_here, save, tree
from labels.sets import coco_file, images, put
from PIL import Image

from pixmill.engine import PixmillError, run
from pixmill.engine.sinks import tar

pytestmark = pytest.mark.workers("threads")

RANDOM = ["crop:12:pos=random", "flip:p=0.5"]


def samples_in(folder):
    return list(webdataset.WebDataset(sorted(map(str, folder.glob("*.tar"))), shardshuffle=False))


@pytest.mark.workers("processes")
def test_an_array_holds_the_tensors_of_a_tree_in_sorted_order(src, dst, tmp_path, device):
    fill(src, "cats/a.png", "cats/deep/b.png", "dogs/z.png", "loose.png")
    save(src / "dogs/grey.png", noise(shape=(20, 30)))
    for broken in ("ants/first.png", "cats/c.png", "zz.png"):
        put(src / broken, "")
    steps = [*RANDOM, "normalize:mean=9:dtype=float16"]
    assert counts(run(src, dst, steps, device, pack="npy", copies=2, workers=2)) == (5, 0, 3)
    run(src, tmp_path / "tree", steps, "cpu", color="rgb", copies=2, workers=1)
    index, packed = json.loads((dst / "index.json").read_text()), np.load(dst / "images.npy", mmap_mode="r")
    names = ["cats/a", "cats/deep/b", "dogs/grey", "dogs/z", "loose"]
    assert index["files"] == [f"{name}.png" for name in names for _ in range(2)]
    assert index["classes"] == ["ants", "cats", "dogs"]
    assert np.load(dst / "labels.npy").tolist() == [1] * 4 + [2] * 4 + [-1] * 2
    wanted = np.stack([np.load(tmp_path / f"tree/{name}_{copy}.npy") for name in names for copy in range(2)])
    assert packed.dtype == np.float16 and np.array_equal(packed, wanted)
    assert tree(dst).keys() == {"images.npy", "labels.npy", "index.json"}


@pytest.mark.parametrize("pack", ["npy", "tar"])
def test_a_pack_is_unchanged_until_an_input_changes_and_is_then_made_anew(src, dst, pack):
    fill(src, "a.png", "b.png")

    def again():
        summary = run(src, dst, device="cpu", pack=pack, workers=1)
        assert summary.stale == []
        return counts(summary), tree(dst)

    (made, before), (skipped, _) = again(), again()
    (src / "b.png").unlink()
    remade, after = again()
    assert (made, skipped, remade) == ((2, 0, 0), (0, 2, 0), (1, 0, 0)) and before["index.json"] != after[
        "index.json"
    ]


def test_sizes_that_differ_leave_nothing_in_a_new_folder(src, dst):
    save(fill(src, "a.png") / "b.png", noise(shape=(5, 6, 3)))
    with pytest.raises(PixmillError, match="one size"):
        run(src, dst, device="cpu", pack="npy")
    assert not dst.exists()


def test_sizes_that_differ_leave_the_earlier_pack_and_say_what_to_add(src, dst):
    run(fill(src, "a.png"), dst, device="cpu", pack="npy")
    before = tree(dst)
    save(src / "b.png", noise(shape=(5, 6, 3)))
    with pytest.raises(
        PixmillError, match=r"a.png gives \[20, 30, 3\] and b.png gives \[5, 6, 3\]; add .*resize"
    ):
        run(src, dst, device="cpu", pack="npy", workers=1)
    assert tree(dst) == before


@pytest.mark.parametrize("pack", ["npy", "tar"])
def test_a_killed_run_leaves_no_pack_and_the_next_finishes_it(src, dst, tmp_path, monkeypatch, pack):
    fill(src, *numbered(6))
    with monkeypatch.context() as patch:
        in_every_process(
            patch, tmp_path / "site", "os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)"
        )
        assert subprocess.run([*COMMAND, "run", src, dst, "--pack", pack, "--device", "cpu"]).returncode < 0
    assert tree(dst) and all(name.startswith(".pixmill") for name in tree(dst))
    assert counts(run(src, dst, device="cpu", pack=pack, workers=1)) == (0, 6, 0)
    assert not any(name.startswith(".") for name in tree(dst))


def test_webdataset_reads_shuffled_shards_that_only_the_seed_changes(src, dst, tmp_path, monkeypatch, device):
    monkeypatch.setattr(tar, "SHARD_SAMPLES", 10)
    names = [*numbered(11), "class0/v1.2 é\n=1+1.png"]
    fill(src, *names)
    run(src, dst, RANDOM, device, pack="tar", copies=2, workers=2)
    run(src, tmp_path / "same", RANDOM, "cpu", pack="tar", copies=2, workers=1)
    run(src, tmp_path / "tree", RANDOM, "cpu", copies=2, workers=1)
    assert tree(dst) == tree(tmp_path / "same")
    assert [each["nsamples"] for each in json.loads((dst / "index.json").read_text())["shards"]] == [8, 8, 8]
    order = []
    for sample in samples_in(dst):
        source, copy = json.loads(sample["json"]).values()
        order.append((source, copy))
        assert sample["png"] == (tmp_path / f"tree/{source[:-4]}_{copy}.png").read_bytes()
        assert sample["cls"].decode() == source[5]
    assert order != sorted(order) == sorted((name, copy) for name in names for copy in range(2))
    run(src, dst, RANDOM, "cpu", pack="tar", seed=1, workers=1)
    assert tree(dst).keys() == {"index.json", "shard-000000.tar", "shard-000001.tar"}
    assert [json.loads(each["json"])["source"] for each in samples_in(dst)] != [
        s for s, copy in order if not copy
    ]


@pytest.mark.workers("processes")
def test_shards_hold_labels_and_masks(src, tmp_path):
    images(src, "images/a.jpg")
    save(src / "masks/a.png", noise(shape=(50, 100)))
    put(src / "labels/a.txt", "0 0.2 0.5 0.2 0.4")
    put(src / "data.yaml", "names: [cat]")
    coco_file(src / "set.json", ["a.jpg"], [{"image_id": 1, "bbox": [0, 0, 10, 10]}])
    for kind, labels in {"yolo": "yolo", "coco": src / "set.json"}.items():
        run(src, tmp_path / kind, ["flip:x"], "cpu", pack="tar", labels=labels, masks=src / "masks")
    (yolo,), (coco,) = samples_in(tmp_path / "yolo"), samples_in(tmp_path / "coco")
    assert yolo["txt"] == b"0 0.8 0.5 0.2 0.4\n"
    assert np.array_equal(Image.open(io.BytesIO(yolo["mask.png"])), noise(shape=(50, 100))[:, ::-1])
    assert json.loads((tmp_path / "yolo/index.json").read_text())["names"] == {"0": "cat"}
    assert json.loads(coco["coco.json"])["annotations"][0]["bbox"] == [90, 0, 10, 10]
    with tarfile.open(tmp_path / "coco/shard-000000.tar") as shard:
        assert {(each.mtime, each.uid, each.uname) for each in shard} == {(0, 0, "")}


@pytest.mark.parametrize(
    ("extra", "options", "cause"),
    [
        ("x", {"pack": "tar", "per_frame": True}, "give a --format"),
        ("a.txt", {"pack": "npy", "labels": "yolo"}, "use --pack tar"),
        ("x", {"pack": "npy", "format": "png"}, "leave out --format"),
        ("x", {"pack": "tar", "shard": "0/2"}, "use --ray"),
        ("x", {"pack": "tarr"}, "did you mean 'tar'"),
    ],
)
def test_what_a_pack_cannot_hold_is_refused(src, dst, extra, options, cause):
    put(fill(src, "a.png") / extra, "")
    with pytest.raises(PixmillError, match=cause):
        run(src, dst, device="cpu", **options)
    assert not dst.exists()


def test_shards_that_are_packed_again_keep_their_classes(src, dst, tmp_path):
    def classes(packs, **options):
        run_here(packs, out := tmp_path / str(len(os.listdir(tmp_path))), pack="npy", **options)
        return json.loads((out / "index.json").read_text())["classes"], np.load(out / "labels.npy").tolist()

    order = put(tmp_path / "order", "cat\nbee\nant")
    run_here(fill(src, "ant/a.png"), dst / "one", pack="tar", classes=order)
    run_here(fill(tmp_path / "more", "dog/a.png"), dst / "two", pack="tar")
    assert classes(dst / "one") == classes(dst / "one/shard-000000.tar") == (["cat", "bee", "ant"], [2])
    assert classes(dst / "one", classes=put(order, "ant\nbee\ncat")) == (["ant", "bee", "cat"], [0])
    assert classes(dst) == (["ant", "bee", "cat", "dog"], [0, 3])


def test_the_keypoints_in_shards_are_no_polygons(src, dst, tmp_path):
    images(src, "images/a.png")
    put(src / "labels/a.txt", "0 0.3 0.5 0.2 0.4 0.25 0.4 0.35 0.6")
    put(src / "data.yaml", "names: [cat]\nkpt_shape: [2, 2]\nflip_idx: [1, 0]")
    run_here(src, tmp_path / "first", pack="tar")
    run_here(tmp_path / "first", dst, "flip:x", pack="tar")
    assert samples_in(dst)[0]["txt"] == b"0 0.7 0.5 0.2 0.4 0.65 0.6 0.75 0.4\n"
    assert json.loads((dst / "index.json").read_text())["names"] == {"0": "cat"}


def test_labels_choose_the_tiles_of_an_array(src, dst):
    images(src, "images/a.png")
    put(src / "labels/a.txt", "0 0.75 0.5 0.1 0.1")
    assert "leaves out" in run_here(src, dst, "tile:50:empty=0", pack="npy").warnings[0]
    assert np.array_equal(np.load(dst / "images.npy"), [noise(0, (50, 100, 3))[:, 50:]])


def test_the_imagenet_recipe_has_torchvisions_arithmetic(src, dst):
    sizes = [(500, 375), (333, 500), (259, 256), (256, 261), (200, 151)]
    for number, (width, height) in enumerate(sizes):
        save(src / f"{number}.jpg", noise(number, (height, width, 3)))
    run_here(src, dst, ["resize:short=256", "cmn:224:rounding=even:preset=imagenet"], pack="npy")
    for number, row in enumerate(np.load(dst / "images.npy")):
        size = [int(256 * side / min(sizes[number])) for side in sizes[number]]
        left, top = (round((side - 224) / 2) for side in size)
        with Image.open(src / f"{number}.jpg") as image:
            window = image.resize(size, Image.BILINEAR).crop((left, top, left + 224, top + 224))
        expected = (np.asarray(window) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        assert np.abs(row - expected.transpose(2, 0, 1)).max() < 1e-6


def test_a_pack_replaces_no_file_of_the_users(src, dst):
    fill(dst, "images.npy")
    with pytest.raises(PixmillError, match=r"images\.npy exists, and is not as pixmill wrote it"):
        run(fill(src, "a.png"), dst, device="cpu", pack="npy")
    with pytest.raises(PixmillError, match=r"images\.npy is an input"):
        run(dst / "images.npy", dst, device="cpu", pack="npy", overwrite=True)


@pytest.mark.parametrize("name", ["000000001.jpg", "000000001.é", "9" * 100, "9" * 101])
@pytest.mark.parametrize("size", [0, 513, 8**11 - 1, 8**11])
def test_a_members_header_is_tarfiles(name, size):
    info = tarfile.TarInfo(name)
    info.size = size
    assert tar._header(name, size) == info.tobuf()


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int16", "int32", "float16", "float32"])
def test_both_packs_keep_types_and_bands_and_say_what_is_no_data(src, tmp_path, dtype):
    arrays = [(noise(seed, (20, 30, 6)) // 2).astype(dtype) for seed in range(2)]
    save(src / "a.npy", arrays[0])
    tags = [(42113, "s", 0, "7"), (281, "H", 1, 4095)]
    tifffile.imwrite(
        src / "b.tif", arrays[1], photometric="minisblack", planarconfig="contig", extratags=tags
    )
    stated = {"nodata": 7, "white": 4095} if dtype == "uint16" else {"nodata": 7}
    run_here(src, tmp_path / "npy", ["flip:x"], pack="npy")
    packed, index = (
        np.load(tmp_path / "npy/images.npy"),
        json.loads((tmp_path / "npy/index.json").read_text()),
    )
    assert packed.dtype == dtype and np.array_equal(packed, np.flip(arrays, 2))
    assert {key: index[key] for key in ("nodata", "white") if key in index} == {
        key: [None, value] for key, value in stated.items()
    }
    run_here(src, tmp_path / "tar", pack="tar")
    first, second = sorted(samples_in(tmp_path / "tar"), key=lambda sample: sample["json"])
    assert json.loads(second["json"]) == {"source": "b.tif", "copy": 0, **stated}
    found = np.stack([np.load(io.BytesIO(first["npy"])), tifffile.imread(io.BytesIO(second["tiff"]))])
    assert found.dtype == dtype and np.array_equal(found, arrays)


@pytest.mark.parametrize(
    ("other", "message", "mend"),
    [
        (noise().astype(np.uint16), "a.png gives uint8 and b.npy gives uint16; .*rescale", "rescale:0,255"),
        (noise(shape=(20, 30, 6)), r"\[20, 30, 6\]; pick .* with bands", "bands:0,1,2"),
    ],
)
def test_an_array_of_mixed_types_or_bands_names_the_mend(src, dst, other, message, mend):
    save(fill(src, "a.png") / "b.npy", other)
    with pytest.raises(PixmillError, match=message):
        run_here(src, dst, pack="npy")
    assert counts(run_here(src, dst, [mend], pack="npy")) == (2, 0, 0)


def test_the_index_names_the_axes_of_arrays_that_have_a_layout(src, dst):
    save(src / "a.npy", array := noise(shape=(5, 20, 30)))
    run_here(src, dst, pack="npy", layout="chw")
    assert json.loads((dst / "index.json").read_text())["layout"] == "chw"
    assert np.array_equal(np.load(dst / "images.npy"), [array])


def test_a_caption_whose_name_is_not_utf8_goes_into_its_shard(src, dst):
    fill(src, "a.png")
    (src / os.fsdecode(b"a.\xff.txt")).write_text("a cat")
    assert run_here(src, dst, pack="tar").done == 1
    with tarfile.open(dst / "shard-000000.tar") as shard:
        assert shard.extractfile(os.fsdecode(b"000000000.\xff.txt")).read() == b"a cat"
