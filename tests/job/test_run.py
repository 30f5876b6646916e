import json
import os
import subprocess

import numpy as np
import pytest
from job.folders import COMMAND, counts, fill, noise, numbered, pixels_of, save, tree
from PIL import Image

from pixmill.cli.recipe import read_recipe
from pixmill.engine import Filter, PerSample, PixmillError, run
from pixmill.engine.machine import usable_cores


def test_a_tree_is_mirrored_and_every_file_accounted_for(src, dst, tmp_path, device, capfd):
    names = ["a/one.png", "a/deep/one.bmp", "two.TIFF", "b/three.npy"]
    fill(src, *names)
    save(src / "a/small.png", noise(shape=(4, 4, 3)))
    (src / "a/empty.jpg").touch()
    for clutter in ("notes.txt", ".hidden.png", "._two.png", "__MACOSX/x.png", ".git/a/b.png", "Thumbs.db"):
        (src / clutter).parent.mkdir(parents=True, exist_ok=True)
        (src / clutter).touch()
    os.mkfifo(src / "pipe.png")

    summary = run(src, dst, ["flip:x", "crop:20x10:at=3,4"], device, report=tmp_path / "r.jsonl", workers=1)

    assert (*counts(summary), summary.ignored) == (4, 0, 2, 7)
    assert sorted(tree(dst)) == sorted(names)
    for seed, name in enumerate(names):
        got = np.load(dst / name) if name.endswith("npy") else pixels_of(dst / name)
        assert np.array_equal(got, noise(seed)[:, ::-1][4:14, 3:23])
    rows = {row["source"]: row for row in map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())}
    assert rows["two.TIFF"] == {
        "source": "two.TIFF",
        "status": "done",
        "outputs": ["two.TIFF"],
        "error": None,
    }
    assert "crop: the 20x10 window leaves the 4x4 input" in rows["a/small.png"]["error"]
    assert "empty" in rows["a/empty.jpg"]["error"]
    assert list(summary.phases) == ["read", "decode", "compute", "encode", "write"]
    assert capfd.readouterr() == ("", "")


def test_tensors_become_npy_and_three_means_make_grey_and_alpha_rgb(src, dst, device):
    grey, clear = noise(shape=(5, 6)), np.zeros((5, 6, 4), np.uint8)
    save(src / "grey.png", grey)
    save(src / "clear.png", clear)
    run(src, dst, ["normalize:mean=1,2,3:std=2:dtype=float16"], device, workers=1)
    mean = np.array([1, 2, 3])[:, None, None]
    assert np.array_equal(np.load(dst / "grey.npy"), ((grey - mean) / 2).astype(np.float16))
    assert np.array_equal(np.load(dst / "clear.npy"), np.broadcast_to((255 - mean) / 2, (3, 5, 6)))


def test_copies_depend_on_seed_name_and_number_alone(src, dst, tmp_path):
    fill(src, *numbered(6))
    steps = ["crop:8:pos=random"]
    run(src, dst, steps, "cpu", copies=2, seed=5, workers=2)
    (src / "class0/000.png").unlink()
    run(src, tmp_path / "again", steps, "cpu", copies=2, seed=5, workers=1)
    first, again = tree(dst), tree(tmp_path / "again")
    assert len(set(first.values())) == 12
    assert again == {name: data for name, data in first.items() if "000_" not in name}
    assert counts(run(src, dst, steps, "cpu", copies=2, seed=6, workers=1)) == (5, 0, 0)
    assert tree(dst)["class1/001_1.png"] != first["class1/001_1.png"]


def animation(path, delays):
    frames = [Image.new("RGB", (8, 6), (40 * number, 0, 0)) for number in range(len(delays))]
    path.parent.mkdir(exist_ok=True)
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=delays)


def test_a_crop_in_time_keeps_the_delays_of_the_frames_kept(src, dst):
    animation(src / "a.png", [10, 20, 30, 40])
    run(src, dst, ["crop:8x6x2:at=0,0,1"], "cpu")
    with Image.open(dst / "a.png") as image:
        found = [(image.seek(n), image.getpixel((0, 0))[0], image.info["duration"])[1:] for n in range(2)]
    assert found == [(40, 20), (80, 30)]


def test_an_animation_becomes_a_folder_in_a_format_without_frames(src, dst):
    animation(src / "a.png", [10, 20, 30])
    assert counts(run(src, dst, device="cpu", format="bmp")) == (1, 0, 0)
    assert sorted(tree(dst)) == ["a/000000.bmp", "a/000001.bmp", "a/000002.bmp"]
    (dst / "a/000001.bmp").unlink()
    assert counts(run(src, dst, device="cpu", format="bmp")) == (1, 0, 0)
    assert pixels_of(dst / "a/000001.bmp")[0, 0, 0] == 40
    (dst / "a/000001.bmp").unlink()
    (dst / "a/mine.txt").write_text("mine")
    assert "in the way" in run(src, dst, device="cpu", format="bmp", overwrite=True).failures[0].error
    assert (dst / "a/mine.txt").exists()


def test_a_draft_has_the_size_of_the_full_decode_and_nearly_its_pixels(src, dst, tmp_path):
    save(src / "a.jpg", np.asarray(Image.fromarray(noise(shape=(6, 8, 3))).resize((803, 601))))
    run(src, dst, ["resize:short=70"], "cpu", format="npy")
    run(src, tmp_path / "draft", ["resize:short=70"], "cpu", format="npy", draft=True)
    full, draft = np.load(dst / "a.npy"), np.load(tmp_path / "draft/a.npy")
    assert full.shape == draft.shape == (70, 93, 3)
    assert 0 < np.abs(full.astype(int) - draft).mean() < 4


def test_inputs_and_results_over_the_limit_are_refused(src, dst):
    save(src / "large.png", noise(shape=(40, 40, 3)))
    save(src / "thin.png", noise(shape=(1, 100, 3)))
    save(src / "fine.png", noise(shape=(10, 10, 3)))
    summary = run(src, dst, ["resize:short=20"], "cpu", max_pixels=1000, workers=1)
    assert list(tree(dst)) == ["fine.png"]
    assert [failure.source for failure in summary.failures] == ["large.png", "thin.png"]
    assert all("--max-pixels" in failure.error for failure in summary.failures)


def test_point_files_are_flipped(src, dst):
    save(src / "a.npy", np.float32([[0.25, 1], [1, 2]]))
    (src / "b.csv").write_text("name,y,x\np,7,0.25\n")
    fill(src, "photo.png")
    summary = run(src, dst, ["coord-flip"], workers=1)
    assert (summary.done, summary.ignored) == (2, 1)
    assert np.load(dst / "a.npy").tolist() == [[0.75, 1], [0, 2]]
    assert (dst / "b.csv").read_text() == "name,y,x\np,7,0.75\n"


def test_fail_fast_leaves_the_rest_undone_and_says_so(src, dst):
    fill(src, *numbered(12))
    (src / "class0/000.png").write_bytes(b"no")
    summary = run(src, dst, device="cpu", fail_fast=True, workers=1)
    assert counts(summary) == (0, 0, 12)
    assert sum(failure.error.startswith("not done: --fail-fast") for failure in summary.failures) == 11


def test_links_are_followed_and_loops_end(src, dst, tmp_path):
    fill(src, "a/one.png")
    fill(tmp_path / "elsewhere", "two.png")
    links = {
        "b": "../elsewhere",
        "c.png": "a/one.png",
        "a/loop": "..",
        "up": "..",
        "self": "self",
        "gone.png": "x",
    }
    for name, target in links.items():
        (src / name).symlink_to(target)
    summary = run(src, dst, device="cpu", workers=1)
    assert sorted(tree(dst)) == ["a/one.png", "b/two.png", "c.png"]
    assert summary.failures == [("gone.png", "is a link to a file that does not exist")]


def test_any_name_is_kept(src, dst):
    names = ["n" * 251 + ".png", "-a b\n\\'\".png", "\N{SNOWMAN}.png"]
    names += [os.fsdecode(b"\xff\xfe.png")] * (os.uname().sysname == "Linux")
    fill(src, *names)
    run(src, dst, device="cpu", workers=1)
    assert sorted(tree(dst)) == sorted(names)
    assert counts(run(src, dst, device="cpu")) == (0, len(names), 0)


def test_one_file_is_an_input_too(src, dst):
    fill(src, "a.png", "b.png")
    run(src / "a.png", dst, device="cpu", format="npy")
    assert run(src / "b.png", dst, device="cpu", format="npy").stale == []
    assert sorted(tree(dst)) == ["a.npy", "b.npy"]


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        (["blurr:3"], {}, "did you mean 'blur'"),
        ([], {"qualty": 3}, "did you mean 'quality'"),
        ([], {"quality": 101}, "--quality must be a whole number from 1 to 100"),
        ([], {"workers": "2"}, "--workers must be"),
        ([], {"fps": float("nan")}, "--fps must be"),
        ([], {"fps": 2, "every": 2}, "not both"),
        ([], {"shard": "2/2"}, "--shard must be"),
        ([], {"device": "tpu"}, "unknown device"),
        ([], {"device": "gpu:99"}, "gpu"),
        ([], {"format": "jgp"}, "unknown format"),
        ([], {"color": "cmyk"}, "unknown color"),
        ([], {"report": "/dev/null/report"}, "/dev/null"),
        (["normalize"], {"format": "png"}, "use --format npy"),
        (["coord-flip"], {}, "no point files"),
        ([Filter(PerSample([[[1]]]))], {}, "not on folders"),
    ],
)
def test_a_run_that_cannot_start_writes_nothing(src, dst, steps, options, message):
    fill(src, "a.png")
    with pytest.raises(PixmillError, match=f"(?i){message}"):
        run(src, dst, steps, **options)
    assert not dst.exists()


def test_numpy_numbers_serve_as_options(src, dst):
    words = fill(src, "a.png"), dst, ["flip:p=0.5"], "cpu"
    assert run(*words, seed=np.int64(3), exact=np.True_).done == 1
    assert run(*words, seed=3).unchanged == 1


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000", "job/cpu.max": "100000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
    ],
)
def test_cores_respect_a_containers_quota(tmp_path, monkeypatch, files, most):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for name, text in {**files, "member": "0::/job/step\n"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path, tmp_path / "member") == most


@pytest.mark.parametrize(("copies", "folders"), [(1, ["a.jpg"]), (2, ["a_0.jpg", "a_1.jpg"])])
def test_an_animation_under_a_photographs_name_keeps_its_frames(src, dst, copies, folders):
    animation(src / "a.gif", [10, 20])
    (src / "a.gif").rename(src / "a.jpg")
    assert counts(run(src, dst, device="cpu", copies=copies)) == (1, 0, 0)
    assert sorted(tree(dst)) == [f"{folder}/00000{frame}.jpg" for folder in folders for frame in range(2)]
    assert counts(run(src, dst, device="cpu", copies=copies)) == (0, 1, 0)


def test_an_unset_variable_is_not_taken_for_a_place(src, dst):
    for places in ("", dst), (fill(src, "a.png"), ""):
        with pytest.raises(PixmillError, match="is empty; name a folder"):
            run(*places)


def test_folders_nested_past_the_limit_fail_alone(src, dst):
    fill(src, "a.png", "d/" * 257 + "a.png")
    summary = run(src, dst, device="cpu", dry_run=True)
    assert summary.planned == 1 and "256 folders deep" in summary.failures[0].error


def test_a_listing_that_nobody_reads_ends_without_a_message(src, dst):
    reader, writer = os.pipe()
    os.close(reader)
    words = [*COMMAND, "run", fill(src, "a.png"), dst, "--dry-run"]
    with open(writer) as closed:
        ended = subprocess.run(
            words, stdout=closed, stderr=subprocess.PIPE, env=dict(os.environ, PYTHONUNBUFFERED="1")
        )
    assert ended.stderr == b""


def test_a_recipes_bad_line_is_shown_with_escapes(tmp_path):
    (tmp_path / "r.toml").write_text("exact = true\nformat = \u201cpng\u201d\n", "utf-8")
    with pytest.raises(PixmillError, match=r"line 2.*format = \\u201cpng"):
        read_recipe(tmp_path / "r.toml", wants_steps=True)
