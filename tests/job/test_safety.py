"""Runs that could lose or spoil something, and must not."""

import errno
import json
import os
import shutil
import subprocess
import sys
import textwrap
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from job.folders import counts, fill, noise, pixels_of, run_here, save, tree
from labels.sets import coco_file, images, put
from PIL import Image

from pixmill.engine import Pipeline, PixmillError, Step, run
from pixmill.engine.machine import Budget, usable_memory
from pixmill.engine.process import context
from pixmill.engine.record import entries, record, soundness
from pixmill.engine.sources.folder import FolderSource


def visible(folder):
    return {name: data for name, data in tree(folder).items() if "/." not in f"/{name}"}


@pytest.fixture
def out_of_reach(monkeypatch):
    """Names that cannot be read for now."""
    names, read = set(), FolderSource.read

    def flaky(source, name):
        if name in names:
            raise OSError(errno.EIO, "Input/output error", source.path(name))
        return read(source, name)

    monkeypatch.setattr(FolderSource, "read", flaky)
    return names


@pytest.fixture
def labelled(src):
    images(src, "images/a.png", "images/b.png")
    for name in "ab":
        put(src / f"labels/{name}.txt", "0 0.2 0.5 0.1 0.1\n")
    put(src / "data.yaml", "train: images\nval: images\nnames: [thing]\n")
    return src


def test_a_mean_is_of_all_the_inputs_or_of_none(src, dst, out_of_reach):
    for number, level in enumerate([10, 30, 220, 240]):
        save(src / f"{number}.png", np.full((8, 8), level, np.uint8))
    out_of_reach.add("3.png")
    with pytest.raises(PixmillError, match=r"needs every input, but 3\.png"):
        run_here(src, dst, "normalize:mean=auto")
    assert not dst.exists()
    assert run_here(src, dst, "normalize:mean=auto", exclude="2.*", include="[0-2].png").mean == [20]
    out_of_reach.clear()
    assert run_here(src, dst, "normalize:mean=auto").mean == [125]


@pytest.mark.parametrize("how", ["dangling", "empty", "gone"])
@pytest.mark.parametrize("options", [{}, {"labels": "yolo"}])
def test_labels_out_of_reach_are_not_background(labelled, dst, how, options):
    images(labelled, "more/images/c.png")
    put(labelled / "more/labels/c.txt", "0 0.2 0.5 0.1 0.1\n")
    run_here(labelled, dst, **options)
    before = tree(dst)
    shutil.rmtree(labelled / "labels")
    if how == "dangling":
        (labelled / "labels").symlink_to("unmounted")
    elif how == "empty":
        (labelled / "labels").mkdir()
    try:
        assert run_here(labelled, dst, prune=True, **options).failed >= 2
    except PixmillError as refusal:
        assert "labels" in str(refusal)
    assert tree(dst) == before


@pytest.mark.parametrize("earlier", [None, "tar"])
def test_labels_out_of_reach_leave_a_pack_or_a_tree_as_it_is(labelled, dst, earlier):
    run_here(labelled, dst, pack=earlier)
    before = tree(dst)
    for label in (labelled / "labels").iterdir():
        label.unlink()
    assert run_here(labelled, dst, prune=True).failed == 2
    with pytest.raises(PixmillError, match="it had labels"):
        run_here(labelled, dst, pack="tar", prune=True)
    assert tree(dst) == before
    assert run_here(labelled, dst, pack="tar", overwrite=True).done == 2


def test_a_label_that_was_deleted_on_purpose_is_background(labelled, dst):
    run_here(labelled, dst)
    (labelled / "labels/a.txt").unlink()
    assert counts(run_here(labelled, dst)) == (1, 1, 0) and not (dst / "labels/a.txt").read_text()


@pytest.mark.parametrize("link", ["cats", "v1.0", "cats.old"])
def test_a_folder_out_of_reach_is_not_pruned(src, dst, tmp_path, link):
    fill(src, "dogs/a.png")
    (src / link).symlink_to(fill(tmp_path / "disk", "a.png"))
    run_here(src, dst)
    before = tree(dst)
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    assert run_here(src, dst, prune=True).stale == [] and tree(dst) == before
    run_here(src, dst, "flip", prune=True)
    assert list(visible(dst)) == ["dogs/a.png"] and before[f"{link}/a.png"] in tree(dst).values()


@pytest.mark.parametrize("pack", ["npy", "tar"])
def test_an_outage_leaves_the_earlier_pack_and_damage_does_not(src, dst, tmp_path, out_of_reach, pack):
    fill(src, "bee/a.png", "bee/b.png")
    (src / "ant").symlink_to(fill(tmp_path / "disk", "a.png"))
    run_here(src, dst, pack=pack)
    before = visible(dst)
    out_of_reach.add("bee/b.png")
    assert "earlier pack is kept" in run_here(src, dst, "flip", pack=pack).stopped
    out_of_reach.clear()
    (tmp_path / "disk").rename(tmp_path / "away")
    with pytest.raises(PixmillError, match="earlier pack is kept"):
        run_here(src, dst, pack=pack, prune=True)
    assert visible(dst) == before
    (tmp_path / "away").rename(tmp_path / "disk")
    (src / "ant/a.png").write_text("damaged")
    assert counts(run_here(src, dst, pack=pack)) == (2, 0, 1)
    assert json.loads((dst / "index.json").read_text())["classes"] == ["ant", "bee"] and visible(dst) == tree(
        dst
    )


def test_an_empty_mount_point_is_not_a_folder_of_deleted_inputs(src, dst, tmp_path):
    fill(src, "ant/deep/a.png", "bee/a.png", "cat/a.png")
    jobs = {tmp_path / "pack": {"pack": "npy"}, tmp_path / "mean": {"steps": "normalize:mean=auto"}}
    for folder, job in {dst: {}, **jobs}.items():
        run_here(src, folder, **job)
    shutil.rmtree(src / "ant/deep")
    os.utime(src / "ant", (1e9, 1e9))
    (src / "cat/a.png").unlink()
    summary = run_here(src, dst, prune=True)
    assert [each.source for each in summary.failures] == ["ant/"] and summary.stale == ["cat/a.png"]
    for folder, job in jobs.items():
        with pytest.raises(PixmillError, match="ant/: is empty"):
            run_here(src, folder, **job)
    (src / "ant").rmdir()
    assert run_here(src, dst, prune=True).stale == ["ant/deep/a.png"]


@pytest.mark.parametrize("pack", [None, "tar"])
def test_a_truncated_archive_does_not_shrink_what_held_its_members(src, dst, tmp_path, pack):
    fill(src, "bee/a.png")
    put(src / "metadata.jsonl", '{"file_name": "ant/a.png"}\n{"file_name": "bee/a.png"}\n')
    put(src / "never_whole.zip", "PK")
    with zipfile.ZipFile(src / "ant.zip", "w") as archive:
        archive.write(src / "bee/a.png", "ant/a.png")
    run_here(src, dst, pack=pack)
    assert not run_here(src, dst, "flip", pack=pack).stopped
    before = visible(dst)
    os.truncate(src / "ant.zip", 100)
    try:
        cause = run_here(src, dst, "flip", pack=pack, prune=True).stopped
    except PixmillError as refusal:
        cause = str(refusal)
    assert "ant.zip" in cause and visible(dst) == before
    summary = run_here(src, dst, "flip", pack=pack, exclude="*.zip")
    assert not (summary.stopped or summary.failed) and visible(dst) != before


def test_an_outage_leaves_the_earlier_coco_file(src, dst, out_of_reach):
    images(src, "a.png", "b.png")
    notes = [{"id": 1, "image_id": 1, "bbox": [0, 0, 10, 10]}]
    coco_file(src / "set.json", ["a.png", "b.png"], notes)
    run_here(src, dst, "flip")
    before = (dst / "set.json").read_bytes()
    save(src / "b.png", noise(7, (50, 100, 3)))
    out_of_reach.add("a.png")
    assert "a.png" in run_here(src, dst, "flip").stopped and (dst / "set.json").read_bytes() == before
    out_of_reach.clear()
    assert not run_here(src, dst, "flip").stopped and (dst / "set.json").read_bytes() == before


def test_a_coco_file_does_not_outlast_its_pictures(src, dst):
    images(src, "a.png", "b.png")
    coco_file(src / "set.json", ["a.png", "b.png"], [{"id": 1, "image_id": 1, "bbox": [0, 0, 10, 10]}])
    run_here(src, dst)
    put(src / "b.png", "damaged")
    assert run_here(src, dst, "flip", fail_fast=True).stopped and not (dst / "set.json").exists()


def test_a_coco_file_that_no_longer_follows_is_set_aside(src, dst):
    images(src, "a.png", "labels/b.png")
    coco_file(src / "set.json", ["a.png"], [{"id": 1, "image_id": 1, "bbox": [0, 0, 10, 10]}])
    run_here(src, dst)
    summary = run_here(src, dst, labels="none")
    assert (summary.set_aside, summary.stale) == ([], ["set.json"])
    assert run_here(src, dst, "flip", labels="none").set_aside == ["set.json"]


def test_a_part_lists_only_pictures_that_are_chosen_or_there(labelled, dst):
    names = [f"images/{name}.png" for name in "abcdefgh"]
    images(labelled, *names)
    put(labelled / "data.yaml", "train: all.txt\nval: all.txt\nnames: [thing]\n")
    put(labelled / "all.txt", "".join(f"./{name}\n" for name in names))
    for include, count in ("*[abc].png", 3), ("*[de].png", 5):
        for part in range(3):
            run_here(labelled, dst, include=include, shard=f"{part}/3")
        assert (dst / "all.txt").read_text().split() == [f"./{name}" for name in names[:count]]


def test_trees_and_packs_take_each_others_place(labelled, dst, tmp_path):
    save(labelled / "images/pack/small.png", noise(shape=(9, 9, 3)))
    for number, (steps, pack) in enumerate([("flip", None), ("flip", "tar"), ("crop:16", None)]):
        for folder in dst, tmp_path / str(number):
            run_here(labelled, folder, steps, pack=pack, prune=True)
        assert tree(dst) == tree(folder)


def as_if_killed(dst):
    """The last run's outputs stay, and its rows go."""
    lines = (path := dst / ".pixmill.jsonl").read_text().splitlines(True)
    last_start = max(number for number, line in enumerate(lines) if '"begun"' in line)
    path.write_text("".join(lines[: last_start + 1]))


def test_a_part_prunes_nothing_that_another_counts_on(src, dst):
    run_here(fill(src, *(f"{n}.png" for n in range(6))), dst)
    run_here(src, dst, ["flip", "flip"])
    as_if_killed(dst)
    assert counts(run_here(src, dst)) == (0, 6, 0)
    assert run_here(src, dst, shard="0/2", prune=True).stale == [] and len(tree(dst)) == 6


def test_what_a_killed_run_replaced_is_pruned_with_its_input(src, dst):
    run_here(fill(src, "a.png", "b.png"), dst)
    run_here(src, dst, "flip")
    as_if_killed(dst)
    (src / "a.png").unlink()
    assert run_here(src, dst, "flip", prune=True).stale == ["a.png"] and list(tree(dst)) == ["b.png"]


@pytest.mark.parametrize("options", [{}, {"pack": "tar"}])
def test_another_source_replaces_and_prunes_nothing(tmp_path, dst, options):
    left, right = fill(tmp_path / "left", "0.png", "1.png"), tmp_path / "right"
    save(right / "0.png", noise(9))
    run_here(left, dst, **options)
    before = tree(dst)
    try:
        (error,) = (failure.error for failure in run_here(right, dst, prune=True, **options).failures)
    except PixmillError as refusal:
        error = str(refusal)
    assert f"another SRC, {left}" in error and tree(dst) == before
    assert counts(run_here(left, dst, **options)) == (0, 2, 0)
    assert counts(run_here(right, dst, overwrite=True, prune=True, **options)) == (1, 0, 0)
    run_here(right, tmp_path / "fresh", **options)
    assert tree(dst) == tree(tmp_path / "fresh")


def test_a_copy_of_the_source_is_not_counted_as_done(src, dst, tmp_path):
    run_here(fill(src, "a.png"), dst)
    assert counts(run_here(shutil.copytree(src, tmp_path / "copy"), dst)) == (0, 0, 1)


def test_two_sources_share_a_destination(tmp_path, dst):
    sources = [fill(tmp_path / name, f"{name}.png") for name in "ab"]
    assert [counts(run_here(each, dst, prune=True)) for each in sources * 2] == [(1, 0, 0)] * 2 + [
        (0, 1, 0)
    ] * 2


def test_a_moved_source_is_the_same_source(tmp_path):
    project = tmp_path / "project"
    run_here(fill(project / "src", "a.png"), project / "out")
    copy = shutil.copytree(project, tmp_path / "copy")
    assert counts(run_here(copy / "src", copy / "out")) == (0, 1, 0)
    moved = (project / "src").rename(tmp_path / "moved")
    save(project / "src/a.png", noise(5))
    assert counts(run_here(moved, project / "out")) == (0, 1, 0)
    assert counts(run_here(project / "src", project / "out")) == (0, 0, 1)
    elsewhere = shutil.copytree(moved, tmp_path / "elsewhere")
    shutil.rmtree(moved)
    assert counts(run_here(elsewhere, project / "out")) == (0, 1, 0)


@pytest.mark.parametrize("name", ["0.png", "other.png"])
def test_a_source_that_has_moved_away_leaves_its_outputs_to_no_other(tmp_path, dst, name):
    run_here(fill(tmp_path / "monday", "0.png", "1.png"), dst)
    before = tree(dst)
    (tmp_path / "monday").rename(tmp_path / "archived")
    save(tmp_path / "tuesday" / name, noise(9, (10, 10, 3)))
    assert run_here(tmp_path / "tuesday", dst, prune=True).failed == (name in before)
    assert tree(dst).items() >= before.items()


def test_a_dry_run_foresees_a_folder_that_cannot_be_written(src, dst, tmp_path, monkeypatch):
    fill(src, "ant/a.png")
    (failure,) = run_here(src, put(tmp_path / "file", "") / "out", dry_run=True).failures
    assert "in the way" in failure.error
    dst.mkdir()
    monkeypatch.setattr(os, "access", lambda path, _: Path(path) != dst)  # root is denied nothing
    assert run_here(src, dst, dry_run=True).failed == 1
    with pytest.raises(PixmillError, match="cannot be written"):
        run_here(src, dst, pack="tar", dry_run=True)


@pytest.mark.parametrize("overwrite", [False, True])
def test_swapped_source_and_destination_are_recognised(src, dst, overwrite):
    run_here(fill(src, "a.png"), dst, "resize:8")
    before = tree(src)
    with pytest.raises(PixmillError, match="swapped") as refusal:
        run_here(dst, src, overwrite=overwrite)
    assert "overwrite" not in str(refusal.value).replace(str(src.parent), "")
    assert tree(src) == before and os.listdir(src) == ["a.png"]
    assert run_here(dst, dst.with_name("further"), "flip").done == 1


@pytest.mark.parametrize("word", ["resize:64", "equalize", "crop:oops"])
def test_a_destination_that_reads_as_a_step_is_refused(src, monkeypatch, tmp_path, word):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PixmillError, match="is a step"):
        run_here(fill(src, "a.png"), word)
    assert run_here(src, f"./{word}").done == 1


def test_an_image_and_its_label_change_together(labelled, dst):
    run_here(labelled, dst)
    put(dst / "labels/a.txt", "0 0.21 0.5 0.1 0.1\n")
    summary = run_here(labelled, dst, "flip")
    assert (*counts(summary), summary.set_aside) == (1, 0, 1, ["images/a.png"])
    assert (dst / "labels/a.txt").read_text() == "0 0.21 0.5 0.1 0.1\n"


@pytest.mark.parametrize("pack", [None, "tar"])
def test_at_no_moment_do_old_and_new_files_lie_together(labelled, dst, tmp_path, monkeypatch, pack):
    """A reader starts from the images, or from a pack's index. Each rename fails in turn."""
    (labelled / "images/b.png").unlink()
    run_here(labelled, tmp_path / "new", "flip", pack=pack)
    run_here(labelled, dst, pack=pack)
    old, new, replace = visible(dst), visible(tmp_path / "new"), os.replace
    first, seen = "index.json" if pack else "images/a.png", []

    def watched(here, there):
        seen.append(visible(dst))
        if len(seen) == failing:
            raise OSError(errno.ENOSPC, "No space left on device", there)
        replace(here, there)

    monkeypatch.setattr(os, "replace", watched)
    for failing in range(1, 6):
        seen.clear()
        summary = run_here(labelled, dst, "flip", pack=pack)
        assert all(state in (old, new) or first not in state for state in seen)
        assert visible(dst) == (old if failing < 5 else new), summary
    assert visible(dst) == tree(dst)


def test_results_of_other_steps_are_set_aside_and_pruned(src, dst):
    save(fill(src, "big.png") / "deep/small.png", noise(shape=(9, 9, 3)))
    run_here(src, dst, "crop:8")
    summary = run_here(src, dst, "crop:16")
    assert (summary.set_aside, summary.stale) == (["deep/small.png"], ["deep/.small.png.aside"])
    assert list(visible(dst)) == ["big.png"]
    assert run_here(src, dst, "crop:16", prune=True).stale == summary.stale and list(tree(dst)) == ["big.png"]


def test_a_failed_input_keeps_its_result_from_the_same_steps(src, dst):
    run_here(fill(src, "a.png"), dst, "flip")
    put(src / "a.png", "damaged")
    assert run_here(src, dst, "flip", prune=True).set_aside == [] and list(tree(dst)) == ["a.png"]


def test_an_old_picture_does_not_stay_beside_a_new_label(labelled, dst):
    run_here(labelled, dst)
    assert run_here(labelled, dst, "flip", format="jpg").set_aside == ["images/a.png", "images/b.png"]


def spoil(path, how):
    status, data = path.stat(), path.read_bytes()
    half = len(data) // 2
    path.write_bytes(
        {"zeros": bytes(len(data)), "tail": data[:half].ljust(len(data), b"\0"), "short": data[:half]}[how]
    )
    os.utime(path, ns=(status.st_mtime_ns,) * 2)


@pytest.mark.parametrize("how", ["zeros", "tail", "short"])
@pytest.mark.parametrize("options", [{}, {"pack": "npy", "labels": "none"}, {"pack": "tar"}])
def test_a_rerun_mends_what_a_power_cut_took(labelled, dst, how, options):
    run_here(labelled, dst, **options)
    good = tree(dst)
    time.sleep(0.02)  # file times are coarser than the record's
    for name in good:
        spoil(dst / name, how)
    summary = run_here(labelled, dst, **options)
    assert (*counts(summary), summary.stopped) == (2, 0, 0, None) and tree(dst) == good


def test_outputs_are_read_once_after_a_restart(src, dst, monkeypatch):
    """A crash leaves no sign in a file's times."""
    monkeypatch.setattr(record.time, "time_ns", lambda: 2**62)
    run_here(fill(src, "a.png", "b.png"), dst)
    spoil(dst / "a.png", "tail")
    assert counts(run_here(src, dst)) == (0, 2, 0)
    for module in (record, soundness):
        monkeypatch.setattr(module, "this_boot", lambda: "another")
    assert counts(run_here(src, dst)) == (1, 1, 0)
    monkeypatch.setattr(soundness, "this_boot", entries.this_boot)
    spoil(dst / "b.png", "tail")
    assert counts(run_here(src, dst)) == (0, 2, 0)


def test_outputs_whose_rows_were_lost_are_done_again(src, dst):
    run_here(fill(src, "a.png", "b.png"), dst)
    good, path = tree(dst), dst / ".pixmill.jsonl"
    path.write_text(path.read_text().splitlines(True)[0])
    spoil(dst / "a.png", "zeros")
    summary = run_here(src, dst)
    assert (*counts(summary), summary.stale) == (2, 0, 0, []) and tree(dst) == good


def test_an_output_is_no_more_readable_than_its_input(labelled, dst, tmp_path):
    def private(folder):
        return sorted(name for name in tree(folder) if not (folder / name).stat().st_mode & 0o077)

    images(labelled, "images/secret/c.png")
    (labelled / "images/secret").chmod(0o700)
    (labelled / "labels/a.txt").chmod(0o600)
    run_here(labelled, dst)
    assert private(dst) == ["images/a.png", "images/secret/c.png", "labels/a.txt", "labels/secret/c.txt"]
    (labelled / "images/b.png").chmod(0o600)
    assert counts(run_here(labelled, dst)) == (0, 3, 0) and "images/b.png" in private(dst)
    for pack in ("npy", "tar"):
        run_here(labelled, tmp_path / pack, "normalize:mean=auto", pack=pack)
        assert private(tmp_path / pack) == sorted(tree(tmp_path / pack))


def test_labels_that_dst_links_to_are_inputs(labelled, dst):
    dst.mkdir()
    (dst / "labels").symlink_to(labelled / "labels")
    before = tree(labelled)
    assert run_here(labelled, dst, "flip", overwrite=True).failed == 2 and tree(labelled) == before


def test_a_refused_run_leaves_no_folder(src, tmp_path):
    save(fill(src, "a.png") / "b.png", noise(shape=(5, 6, 3)))
    with pytest.raises(PixmillError, match="one size"):
        run_here(src, tmp_path / "new/deep/out", "normalize:mean=auto", pack="npy")
    assert not (tmp_path / "new").exists()


def test_a_forked_process_does_not_keep_the_lock(src, dst):
    script = f"""
        import os
        from pixmill.engine import run
        from pixmill.engine.job.summary import Observer

        def fork(*_):
            if not os.fork():
                os.read(wait, 1)
                os._exit(0)

        (wait, go), Observer.started = os.pipe(), fork
        try:
            print([run({str(fill(src, "a.png"))!r}, {str(dst)!r}, device="cpu").unchanged for _ in range(2)])
        finally:
            os.write(go, b"..")
    """
    said = subprocess.check_output([sys.executable, "-P", "-c", textwrap.dedent(script)], timeout=60)
    assert said == b"[0, 1]\n"


@pytest.mark.parametrize("format", ["gif", "png", "webp", "npy", "jpg", "tiff", "mp4"])
def test_a_streamed_animation_has_the_bytes_of_a_whole_one(src, tmp_path, monkeypatch, format):
    src.mkdir()
    first, *rest = (Image.fromarray(noise(seed) // 64 * 64) for seed in range(7))
    first.save(src / "a.png", save_all=True, append_images=rest, duration=[33, 40, 50, 60, 70, 80, 90])
    steps = ["equalize", "crop:16x12x5:at=2,2,-1:outside=pad"]
    run_here(src, tmp_path / "whole", steps, format=format)
    for module in ("context", "reading"):
        monkeypatch.setattr(f"pixmill.engine.process.{module}.LARGE_BYTES", 5000)
    monkeypatch.setattr(context, "_SLAB_BYTES", 5000)
    assert run_here(src, tmp_path / "streamed", steps, format=format).done == 1
    assert tree(tmp_path / "streamed") == tree(tmp_path / "whole")


def test_large_pictures_take_turns(src, dst, monkeypatch):
    at_once, reserve = [], Budget.reserve

    def watched(budget, worker, size):
        reserve(budget, worker, size)
        at_once.append(len(budget._held))
        time.sleep(0.01 if size else 0)

    monkeypatch.setattr(context, "_UNBUDGETED_BYTES", 100)
    monkeypatch.setattr(Budget, "total", 1000)
    monkeypatch.setattr(Budget, "reserve", watched)
    assert run_here(fill(src, *(f"{n}.png" for n in range(12))), dst, "blur:3", workers=4).done == 12
    assert max(at_once) == 1


def test_no_thread_waits_for_one_that_has_ended(src, dst, monkeypatch):
    def read(source, name, read=FolderSource.read):
        return sys.exit() if name == "0.png" else read(source, name)

    monkeypatch.setattr(FolderSource, "read", read)
    assert "SystemExit" in run_here(fill(src, *(f"{n}.png" for n in range(8))), dst, workers=3).stopped


def test_a_budget_admits_what_fits_and_holds_back_the_rest():
    budget = Budget()
    budget.total = 10
    budget.reserve("a", 4)
    budget.reserve("b", 6)
    late = threading.Thread(target=budget.reserve, args=("c", 5))
    late.start()
    budget.reserve("a", 0)
    late.join(0.05)
    assert late.is_alive()
    budget.reserve("b", 0)
    late.join(5)
    assert not late.is_alive()


def test_memory_respects_a_containers_limit(tmp_path):
    put(tmp_path / "job/memory.max", "123456\n")
    assert usable_memory(tmp_path, put(tmp_path / "cgroup", "0::/job/step\n")) == 123456


def test_misuse_from_python_is_a_pixmill_error(src):
    class Idle(Step):
        pass

    with pytest.raises(PixmillError, match="DST must be a path"):
        run(fill(src, "a.png"), None)
    with pytest.raises(PixmillError, match="differ in length"):
        Pipeline("flip", "cpu")([[[1, 2], [3]]])
    with pytest.raises(PixmillError, match="Idle is no step"):
        Pipeline([Idle()])


def test_pixel_coordinates_need_a_centre(src, dst):
    put(src / "pixels.csv", "x,y\n100,0.5\n")
    put(src / "shares.csv", "x,y\n0.25,200\n")
    (failure,) = run_here(src, dst, "coord-flip").failures
    assert failure.source == "pixels.csv" and "center" in failure.error
    assert run_here(src, dst, "coord-flip:center=320,240").done == 2
    assert (dst / "pixels.csv").read_text() == "x,y\n540,0.5\n"


def test_coco_drawn_on_the_stored_pixels_turns_with_them_in_every_run(src, dst):
    exif = Image.Exif()
    exif[0x112] = 6
    save(src / "a.jpg", noise(shape=(50, 100, 3)), exif=exif)
    coco_file(src / "set.json", ["a.jpg"], [{"id": 1, "image_id": 1, "bbox": [10, 5, 30, 10]}])
    for done in (1, 0):
        assert run_here(src, dst).done == done and pixels_of(dst / "a.jpg").shape == (100, 50, 3)
        assert json.loads(Path(dst, "set.json").read_text())["annotations"][0]["bbox"] == [35, 10, 10, 30]
        (dst / "set.json").unlink()
