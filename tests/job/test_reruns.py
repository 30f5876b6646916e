import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from job.folders import counts, fill, noise, numbered, run_here, save, tree

from pixmill.engine import PixmillError, run
from pixmill.engine.chain import Chain
from pixmill.engine.job.pools.local import LocalPool
from pixmill.engine.options import Options
from pixmill.engine.parts import Part
from pixmill.engine.record.entries import Home
from pixmill.engine.record.record import Record
from pixmill.engine.settings import Settings
from pixmill.engine.storage.folder_destination import FolderDestination


def convert(src, dst, **options):
    return run_here(src, dst, **options)


def test_a_rerun_does_what_is_left(src, dst):
    fill(src, "same.png", "changed.png", "missing.png", "emptied.png")
    (src / "broken.png").touch()
    assert counts(convert(src, dst)) == (4, 0, 1)
    for seed, name in enumerate(["changed.png", "broken.png", "new.png"]):
        save(src / name, noise(10 + seed))
    (dst / "missing.png").unlink()
    stamp = (dst / "emptied.png").stat().st_mtime_ns
    (dst / "emptied.png").write_bytes(b"")  # as after a power cut
    os.utime(dst / "emptied.png", ns=(stamp, stamp))
    assert counts(convert(src, dst)) == (5, 1, 0)
    assert counts(convert(src, dst)) == (0, 6, 0)


def test_a_rerun_with_nothing_to_do_starts_nothing(src, dst, monkeypatch):
    convert(fill(src, "a.png"), dst)
    monkeypatch.setattr(LocalPool, "start", None)
    monkeypatch.delattr("pixmill.engine.runner.choose_device")
    assert counts(run(src, dst)) == (0, 1, 0)
    shutil.copytree(dst, dst.with_name("copy"), copy_function=shutil.copyfile)
    assert counts(run(src, dst.with_name("copy"))) == (0, 1, 0)


def fingerprints(steps="blur:3", **options):
    settings = Settings(Chain(steps), Options(**options))
    return {suffix: settings.route(f"a.{suffix}").recipe for suffix in ("jpg", "png", "mp4")}


@pytest.mark.parametrize(
    ("change", "affected"),
    [
        ({"steps": "blur:5"}, {"jpg", "png", "mp4"}),
        ({"steps": "blur:size=3:border=reflect101"}, set()),
        ({"color": "gray"}, {"jpg", "png", "mp4"}),
        ({"quality": 80}, {"jpg", "mp4"}),
        ({"quality": 90}, {"mp4"}),
        ({"draft": True}, {"jpg"}),
        ({"fps": 2}, {"mp4"}),
        ({"seed": 1, "workers": 3, "device": "gpu", "max_pixels": 9, "overwrite": True}, set()),
    ],
)
def test_a_change_redoes_only_what_it_affects(change, affected):
    before, after = fingerprints(), fingerprints(**change)
    assert {suffix for suffix in before if before[suffix] != after[suffix]} == affected


def test_a_kernel_files_contents_count(tmp_path):
    kernel = tmp_path / "kernel.txt"
    kernel.write_text("1 2 1")
    before = fingerprints([f"filter:{kernel}"])
    kernel.write_text("1 3 1")
    assert fingerprints([f"filter:{kernel}"])["png"] != before["png"]


def test_other_peoples_files_are_replaced_only_with_overwrite(src, dst):
    fill(src, "edited.png", "quietly edited.png")
    convert(src, dst)
    fill(src, "edited.png", "foreign.png", "quietly edited.png")
    stamp = (dst / "quietly edited.png").stat().st_mtime_ns
    for name in ("edited.png", "foreign.png", "quietly edited.png"):
        (dst / name).write_text("mine")
    os.utime(dst / "quietly edited.png", ns=(stamp, stamp))
    for _ in range(2):
        summary = convert(src, dst)
        assert ["--overwrite" in failure.error for failure in summary.failures] == [True] * 3
        assert set(tree(dst).values()) == {b"mine"}
    assert counts(convert(src, dst, overwrite=True)) == (3, 0, 0)


def test_inputs_are_never_replaced(src, tmp_path):
    fill(src, "a.png", "src/a.png")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.png").symlink_to(src / "a.png")
    before = tree(src)
    with pytest.raises(PixmillError, match="SRC itself"):
        convert(src, src / "src/..", overwrite=True)
    for source, destination in [(src, tmp_path), (src / "a.png", src), (tmp_path / "links", src)]:
        (failure,) = convert(source, destination, overwrite=True, color="gray").failures
        assert "is an input" in failure.error
    assert tree(src) == before


def test_a_destination_inside_the_source_is_not_read(src):
    fill(src, "a.png")
    convert(src, src / "out")
    assert counts(convert(src, src / "out")) == (0, 1, 0)


def test_stale_outputs_are_reported_and_pruned_unless_edited(src, dst):
    fill(src, "kept.png", "deep/gone.png", "edited.png")
    convert(src, dst)
    shutil.rmtree(src / "deep")
    (src / "edited.png").unlink()
    (dst / "edited.png").write_text("mine")
    assert convert(src, dst).stale == ["deep/gone.png"]
    assert convert(src, dst, prune=True, dry_run=True).stale == ["deep/gone.png"]
    assert convert(src, dst, format="npy", prune=True).stale == ["deep/gone.png", "kept.png"]
    assert sorted(tree(dst)) == ["edited.png", "kept.npy"]
    assert not (dst / "deep").exists()
    summary = convert(src, dst, format="npy")
    assert (summary.unchanged, summary.stale) == (1, [])


def test_shards_run_at_once_and_any_later_run_counts_their_work(src, dst, tmp_path):
    fill(src, *numbered(12), *numbered(12, ".bmp"))
    with ThreadPoolExecutor() as pool:
        parts = list(pool.map(lambda n: convert(src, dst, format="npy", shard=f"{n}/3"), range(3)))
    assert sum(part.done for part in parts) == 24 and all(part.done for part in parts)
    convert(src, tmp_path / "whole", format="npy")
    assert tree(dst) == tree(tmp_path / "whole")
    assert sum(convert(src, dst, format="npy", shard=f"{n}/2").unchanged for n in range(2)) == 24
    assert counts(convert(src, dst, format="npy")) == (0, 24, 0)


@pytest.mark.parametrize(("held", "asked"), [("0/1", "0/1"), ("0/1", "1/2"), ("1/3", "0/2"), ("1/2", "0/1")])
def test_an_overlapping_run_is_refused(src, dst, held, asked):
    fill(src, "a.png")
    with Record(FolderDestination(str(dst)), Part.parse(held), Home("src")):
        before = os.listdir(dst)
        with pytest.raises(PixmillError, match="another run"):
            convert(src, dst, shard=asked)
        assert os.listdir(dst) == before


def test_pruning_spares_outputs_that_are_now_inputs(src, dst, tmp_path):
    convert(fill(src, "inner/a.png", "inner/b.npy", "linked.png"), dst)
    (tmp_path / "links").mkdir()
    (tmp_path / "links/other.png").symlink_to(dst / "linked.png")
    assert convert(tmp_path / "links", dst, dry_run=True, overwrite=True).stale == [
        "inner/a.png",
        "inner/b.npy",
    ]
    assert run(dst / "inner", dst, "coord-flip", dry_run=True, overwrite=True).stale == ["linked.png"]
    assert convert(dst / "inner", dst, prune=True, overwrite=True).stale == ["linked.png"]
    assert sorted(tree(dst / "inner")) == ["a.png", "b.npy"]


def test_a_report_replaces_only_an_earlier_report(src, dst, tmp_path):
    fill(src, "a.png")
    (notes := tmp_path / "notes.txt").write_text("mine")
    for path, overwrite in [(notes, False), (src / "a.png", True), (dst / ".pixmill.jsonl", True)]:
        with pytest.raises(PixmillError, match="report"):
            convert(src, dst, report=path, overwrite=overwrite)
    assert notes.read_text() == "mine" and not dst.exists()
    convert(src, dst, report=notes, overwrite=True)
    convert(src, dst, report=notes)
    assert '"unchanged"' in notes.read_text()


def test_a_dry_run_foresees_other_peoples_files(src, dst):
    fill(src, "a.png", "b.png")
    fill(dst, "b.png")
    summary = convert(src, dst, dry_run=True)
    assert summary.planned == 1 and summary.failures == convert(src, dst).failures
    assert convert(src, dst, dry_run=True, overwrite=True).planned == 1
