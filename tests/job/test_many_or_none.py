"""An input that gives many results, or none: `tile` and `keep`."""

import io
import itertools
import json
import tarfile
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from job.folders import counts, fill, noise, numbered, pixels_of, run_here, save, tree
from labels.sets import coco_file, images, put, rows_of
from PIL import Image, JpegImagePlugin
from video.clips import make_clip, scene

from pixmill.engine import Pipeline, PixmillError, Tile
from pixmill.engine.batch import Batch
from pixmill.engine.chain import Chain
from pixmill.engine.codecs.formats import NPY
from pixmill.engine.codecs.picture import Planes, ReadOptions
from pixmill.engine.codecs.video.reading import Clip
from pixmill.engine.machine import Budget
from pixmill.engine.options import Options
from pixmill.engine.process import clip_source, context, reading
from pixmill.engine.sinks.spool import Spooling
from pixmill.engine.sources import open_source
from pixmill.engine.steps.keep import sharpness
from pixmill.engine.timers import Timers
from pixmill.kernels.ops import Form


def corners(length, side, overlap):
    return sorted({*range(0, length - side, side - overlap), max(length - side, 0)})


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 20), st.integers(1, 20), st.data())
def test_tiles_step_evenly_and_end_at_the_edge(width, height, across, down, data):
    overlap = data.draw(st.integers(0, min(across, down) - 1))
    batch = Batch.of("image", Form(np.array([[1, height, width], [1, 1, 1]]), 3))
    tiles = Chain([Tile((across, down), overlap)]).apply(batch)
    names = [f"_{x}_{y}" for y in corners(height, down, overlap) for x in corners(width, across, overlap)]
    assert tiles.rows.tiles.tolist() == [*names, "_0_0"]
    assert tiles.sizes[:-1].tolist() == [[1, min(down, height), min(across, width)]] * len(names)


@pytest.mark.parametrize("before", [[], ["equalize"], ["resize:60x50", "equalize", "blur:3"]])
def test_a_tile_is_a_crop_of_the_steps_before_and_a_picture_to_those_after(src, dst, device, before):
    picture = noise(shape=(50, 70, 3)) // 2
    save(src / "a.png", picture)
    steps = [*before, "tile:32:overlap=0.25", "equalize"]
    assert counts(run_here(src, dst, steps, device)) == (1, 0, 0)
    (whole,) = Pipeline(before, "cpu")([picture])
    places = [(x, y) for x in corners(whole.shape[1], 32, 8) for y in corners(50, 32, 8)]
    assert tree(dst).keys() == {f"a_{x}_{y}.png" for x, y in places}
    for x, y in places:
        (wanted,) = Pipeline("equalize", "cpu")([whole[y : y + 32, x : x + 32]])
        assert np.array_equal(pixels_of(dst / f"a_{x}_{y}.png"), wanted)
    assert counts(run_here(src, dst, steps, device)) == (0, 1, 0)


def test_each_tile_and_copy_draws_for_itself_in_any_part(src, dst, tmp_path):
    for name in "abc":
        save(src / f"{name}.png", np.tile(noise(shape=(8, 8, 3)), (2, 4, 1)))
    steps = ["tile:8", "crop:4:pos=random"]
    run_here(src, dst, steps, copies=2)
    assert len(tree(dst)) == 48 and "a_24_8_1.png" in tree(dst) and len(set(tree(dst).values())) > 12
    for part in range(2):
        run_here(src, tmp_path / "parts", steps, copies=2, shard=f"{part}/2")
    assert tree(tmp_path / "parts") == tree(dst)


def test_tiles_of_another_size_do_not_stay_among_the_new(src, dst):
    run_here(fill(src, "a.png"), dst, "tile:16")
    assert run_here(src, dst, "tile:20").set_aside == ["a_14_0.png", "a_0_4.png", "a_14_4.png"]
    run_here(src, dst, "tile:20", prune=True)
    assert sorted(tree(dst)) == ["a_0_0.png", "a_10_0.png"]


def test_labels_masks_and_lists_follow_the_tiles_that_hold_something(src, dst):
    images(src, "images/a.png", "images/background.png")
    mask = np.zeros((50, 100), np.uint8)
    save(src / "masks/background.png", mask)
    mask[30:, 10:20] = 7
    save(src / "masks/a.png", mask)
    put(src / "labels/a.txt", "0 0.875 0.25 0.1 0.1\n")
    put(src / "train.txt", "./images/a.png\n./images/background.png\n")
    put(src / "data.yaml", "train: train.txt\nval: train.txt\nnames: [thing]\n")
    for _ in range(2):
        summary = run_here(src, dst, "tile:25:empty=0", labels="yolo", masks="masks")
        assert (summary.dropped, summary.failed) == (1, 0)
        assert (dst / "train.txt").read_text().split() == ["./images/a_75_0.png", "./images/a_0_25.png"]
        (dst / "train.txt").unlink()
    assert rows_of((dst / "labels/a_75_0.txt").read_text()) == [[0, 0.5, 0.5, 0.4, 0.2]]
    assert np.array_equal(pixels_of(dst / "masks/a_0_25.png"), mask[25:, :25])


def test_a_share_of_the_empty_tiles_is_kept(src, dst):
    images(src, "images/a.png")
    put(src / "labels/a.txt", "0 0.01 0.02 0.01 0.01\n")
    run_here(src, dst, "tile:5:empty=0.25", labels="yolo")
    assert (dst / "images/a_0_0.png").exists() and 30 < len(list(dst.glob("images/*"))) < 70
    with pytest.raises(PixmillError, match="--labels"):
        run_here(src, dst, "tile:5:empty=0.25", labels="none")


def test_a_coco_file_lists_every_tile_also_after_a_rerun(src, dst, tmp_path):
    images(src, "a.png", "b.jpg")
    notes = [{"id": n, "image_id": n, "bbox": [40, 10, 20, 10]} for n in (1, 2)]
    coco_file(src / "set.json", ["a.png", "b.jpg"], notes)
    run_here(src, dst, "tile:50", include="b.*")
    assert counts(run_here(src, dst, "tile:50", include="a.*")) == (1, 0, 0)
    run_here(src, tmp_path / "once", "tile:50")
    assert tree(dst) == tree(tmp_path / "once")
    coco = json.loads((dst / "set.json").read_text())
    files = {image["id"]: image["file_name"] for image in coco["images"]}
    boxes = {files[note["image_id"]]: note["bbox"] for note in coco["annotations"]}
    assert len(boxes) == 4 and (boxes["a_0_0.png"], boxes["b_50_0.jpg"]) == (
        [40, 10, 10, 10],
        [0, 10, 10, 10],
    )


def test_a_clip_is_tiled_and_judged_like_a_picture(src, dst, device):
    make_clip(src / "a.mp4", scene(4, 32, 64))
    make_clip(src / "flat.mp4", np.zeros((4, 32, 64, 3), np.uint8))
    summary = run_here(src, dst, "keep:min-sharpness=0.1 tile:32", device, format="npy")
    run_here(src, whole := dst.with_name("whole"), format="npy")
    assert (summary.done, summary.dropped) == (1, 1)
    assert np.array_equal(np.load(dst / "a_32_0.npy"), np.load(whole / "a.npy")[:, :, 32:])


def calls_of(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


@pytest.mark.parametrize("crop", ["crop:8:pos=random", "crop:8x8x5:pos=random"])
def test_a_short_clip_is_decoded_once_for_all_its_results(src, tmp_path, monkeypatch, device, crop):
    make_clip(src / "a.mp4", scene(70, 16, 32))
    calls = calls_of(monkeypatch, Clip, "_all_frames")

    def decodings(name):
        calls.clear()
        assert run_here(src, tmp_path / name, ["tile:16", crop], device, copies=2, format="npy").done == 1
        return len(calls)

    assert decodings("shared") == 1
    with monkeypatch.context() as patch:
        patch.setattr(clip_source, "bytes_of", lambda frame: 10**9)  # as if its frames grew
        assert decodings("overflowing") == 4
    monkeypatch.setattr(clip_source, "SHARED_BYTES", 1000)
    assert decodings("apart") == 4
    assert tree(tmp_path / "shared") == tree(tmp_path / "overflowing") == tree(tmp_path / "apart")


def test_damage_that_one_reading_of_shared_frames_met_fails_the_next(src, monkeypatch):
    make_clip(src / "a.mp4")
    whole = Clip.frames

    def damaged(clip, selection):
        yield from itertools.islice(whole(clip, selection), 7)
        raise PixmillError("damaged")

    monkeypatch.setattr(Clip, "frames", damaged)
    worker = SimpleNamespace(
        options=Options(),
        reading=lambda _: ReadOptions(),
        source=open_source(src),
        timers=Timers(),
        threads=1,
    )
    source = clip_source.ClipSource(worker, SimpleNamespace(name="a.mp4", format=NPY))
    assert source.share_frames(2)
    for _ in range(2):
        with pytest.raises(PixmillError, match="damaged"):
            list(source.frames())


@pytest.fixture
def long_stack(src, monkeypatch):
    """Pages that count as too large to hold, and their decodings."""
    pages = noise(shape=(12, 20, 30, 3))
    first, *rest = map(Image.fromarray, pages)
    src.mkdir()
    first.save(src / "a.tiff", save_all=True, append_images=rest)
    for module, name in [(context, "LARGE_BYTES"), (reading, "LARGE_BYTES"), (context, "_SLAB_BYTES")]:
        monkeypatch.setattr(module, name, 5000)
    decodings = []

    def counted(shape, decode, dtype):
        return Planes(shape, lambda: decodings.append(1) or decode(), dtype)

    monkeypatch.setattr("pixmill.engine.codecs.tiff.reading.Planes", counted)
    return pages, decodings


def test_a_streamed_stack_that_fits_is_decoded_once_for_its_copies(src, dst, long_stack):
    pages, decodings = long_stack
    run_here(src, dst, copies=3, format="npy")
    assert len(decodings) == 1 and np.array_equal(np.load(dst / "a_2.npy"), pages)


def test_a_streamed_volume_is_not_decoded_again_for_each_slab_backwards(src, dst, long_stack):
    pages, decodings = long_stack
    run_here(src, dst, "flip:z", volume=True, format="npy")
    assert len(decodings) == 1 and np.array_equal(np.load(dst / "a.npy"), pages[::-1])


def test_a_format_that_gathers_frames_asks_for_their_memory(src, dst, long_stack, monkeypatch):
    monkeypatch.setattr(context, "_UNBUDGETED_BYTES", 0)
    asked = calls_of(monkeypatch, Budget, "reserve")
    assert run_here(src, dst, "resize:64", format="avif").done == 1
    assert max(size for *_, size in asked) > 2 * 12 * 64 * 64 * 3


@pytest.mark.usefixtures("long_stack")
def test_one_frame_of_a_streamed_stack_keeps_full_chroma(src, dst):
    run_here(src, dst, "crop:16x16x1", format="jpg", full_chroma=True)
    with Image.open(dst / "a.jpg") as image:
        assert JpegImagePlugin.get_sampling(image) == 0


def test_a_draft_follows_a_test_of_the_files_own_size(src, dst, tmp_path):
    save(src / "a.jpg", noise(shape=(160, 160, 3)))
    run_here(src, dst, "keep:min-side=160 resize:20", draft=True, format="npy")
    run_here(src, tmp_path / "draft", "resize:20", draft=True, format="npy")
    run_here(src, tmp_path / "full", "resize:20", format="npy")
    assert tree(dst) == tree(tmp_path / "draft") != tree(tmp_path / "full")


def test_a_pack_of_a_pack_names_its_own_copies_and_tiles(src, dst, tmp_path):
    run_here(fill(src, "a.png"), tmp_path / "first", "tile:30", pack="tar")
    run_here(tmp_path / "first", dst, "tile:20", pack="tar", copies=2)
    with tarfile.open(dst / "shard-000000.tar") as shard:
        facts = [json.load(shard.extractfile(f"{key:09}.json")) for key in range(4)]
    wanted = [["a.png", copy, [x, 0]] for copy in (0, 1) for x in (0, 10)]
    assert sorted([each["source"], each["copy"], each["tile"]] for each in facts) == wanted


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (300, 7), (600, 40)])
def test_sharpness_is_opencvs_variance_of_the_laplacian(shape):
    grey = noise(shape=shape)
    batch = Batch.of("image", Form(np.array([[1, *grey.shape]]), 1))
    assert sharpness(grey[None, ..., None], batch) == pytest.approx(cv2.Laplacian(grey, cv2.CV_64F).var())


def test_dropped_inputs_are_counted_explained_and_remembered(src, dst, tmp_path, device):
    sizes = {"good": (20, 30), "min-side": (9, 30), "max-side": (30, 41), "max-aspect": (10, 31)}
    for name, size in sizes.items():
        save(src / f"{name}.png", noise(shape=(*size, 3)))
    save(src / "min-sharpness.png", np.zeros((20, 30, 3), np.uint8))
    step, report = "keep:min-side=10:max-side=40:max-aspect=3:min-sharpness=5", tmp_path / "report"
    for wanted, options in [((0, 0), {"dry_run": True}), ((1, 0), {}), ((0, 1), {})]:
        summary = run_here(src, dst, step, device, report=report, **options)
        assert (*counts(summary), summary.dropped) == (*wanted, 0, 4)
        dropped = [
            row for row in map(json.loads, report.read_text().splitlines()) if row["status"] == "dropped"
        ]
        assert [row["source"][:-4] in row["reason"] for row in dropped] == [True] * 4
    assert list(tree(dst)) == ["good.png"] and not any(summary.phases.values())


def test_an_input_that_is_now_dropped_leaves_the_set(src, dst):
    run_here(fill(src, "a.png"), dst)
    assert run_here(src, dst, "keep:min-side=21").set_aside == ["a.png"]
    assert counts(run_here(src, dst, "keep:min-side=20", prune=True)) == (1, 0, 0) and list(tree(dst)) == [
        "a.png"
    ]


def test_packs_hold_what_a_tree_would(src, tmp_path, device):
    save(fill(src, "cat/a.png", "dog/b.png") / "cat/small.png", noise(shape=(5, 5, 3)))
    steps = ["keep:min-side=16", "tile:16", "flip:p=0.5"]
    for pack in (None, "npy", "tar"):
        for done in (2, 0):
            summary = run_here(src, tmp_path / str(pack), steps, device, pack=pack, copies=2, workers=2)
            assert (*counts(summary), summary.dropped) == (done, 2 - done, 0, 1)

    def in_tree(source, x, y, copy):
        return pixels_of(tmp_path / f"None/{source[:-4]}_{x}_{y}_{copy}.png")

    index = json.loads((tmp_path / "npy/index.json").read_text())
    rows = enumerate(zip(index["files"], index["tiles"], strict=True))
    wanted = [in_tree(source, *corner, row // 4 % 2) for row, (source, corner) in rows]
    assert len(wanted) == 16 and np.array_equal(np.load(tmp_path / "npy/images.npy"), wanted)
    with tarfile.open(tmp_path / "tar/shard-000000.tar") as shard:
        for key in range(16):
            facts = json.load(shard.extractfile(f"{key:09}.json"))
            picture = Image.open(io.BytesIO(shard.extractfile(f"{key:09}.png").read()))
            assert np.array_equal(picture, in_tree(facts["source"], *facts["tile"], facts["copy"]))


@pytest.mark.parametrize(("pack", "steps"), [("npy", []), ("npy", ["tile:16"]), ("tar", ["flip:p=0.5"])])
def test_an_interrupted_pack_resumes_with_what_is_sound(src, dst, tmp_path, monkeypatch, pack, steps):
    run_here(fill(src, *numbered(16)), tmp_path / "undisturbed", steps, pack=pack)
    write = Spooling.write

    def until_full(sink, result):
        if result.item.index == 12:
            raise OSError(28, "No space left on device")
        write(sink, result)

    with monkeypatch.context() as patch:
        patch.setattr(Spooling, "write", until_full)
        assert run_here(src, dst, steps, pack=pack).stopped
    assert all(name.startswith(".") for name in tree(dst))
    spool = next(path for path in dst.glob(".pixmill-pack-*/*") if path.suffix != ".jsonl")
    with spool.open("r+b") as file:  # as a power cut would
        file.seek(200)
        file.write(bytes(50))
    assert counts(run_here(src, dst, steps, pack=pack)) == (5, 11, 0)
    assert tree(dst) == tree(tmp_path / "undisturbed")


@pytest.mark.parametrize("pack", ["npy", "tar"])
def test_each_split_gets_a_pack_with_the_same_classes(src, dst, pack):
    fill(src, "train/ant/a.png", "train/bee/a.png", "train/cat/a.png", "val/ant/a.png", "val/cat/a.png")
    run_here(src, dst, pack=pack)
    run_here(src / "val", alone := dst.with_name("alone"), pack=pack)
    for folder in (dst / "train", dst / "val", alone):
        assert json.loads((folder / "index.json").read_text())["classes"] == ["ant", "bee", "cat"]
    if pack == "npy":
        assert np.load(dst / "val/labels.npy").tolist() == np.load(alone / "labels.npy").tolist() == [0, 2]


def test_a_pipeline_has_one_result_for_each_sample():
    for step in ("tile:8", "keep:min-side=8"):
        with pytest.raises(PixmillError, match="use it with run"):
            Pipeline(step)


def test_too_many_tiles_are_refused_at_once(src, dst):
    save(fill(src, "a.png") / "large.png", np.zeros((600, 600), np.uint8))
    (failure,) = run_here(src, dst, "tile:1", dry_run=True).failures
    assert failure.source == "large.png" and "250,000 tiles" in failure.error
