"""Reruns on what pixmill 0.1.0 made of each kind of file that it read differently, in read_by_0.1.0.json."""

import json
from pathlib import Path

import pytest
from job.folders import counts, restore, run_here, tree

from pixmill.engine.codecs.picture import ReadOptions
from pixmill.engine.inspect.diff import compare_trees
from pixmill.engine.process import first_release

SNAPSHOT = json.loads(Path(__file__).with_name("read_by_0.1.0.json").read_text())
UPGRADE = {"depth": 8, "as_stored": True}
BY_ENCODER = {"plain.mp4", "hdr.mp4", "interlaced.mp4", "whole.avif"}
"""Their pixels may change with the version of a library."""
ALWAYS = "bands cropped hyperstack nodata restored rgb16"


@pytest.fixture(autouse=True)
def restored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    restore(SNAPSHOT)


def again(job, dst=None, **more):
    src, steps, options = SNAPSHOT["jobs"][job]
    return run_here(src, dst or f"out/{job}", steps, **options, **more)


def rows(status):
    found = map(json.loads, Path("report.jsonl").read_text().splitlines())
    return [row for row in found if row["status"] == status]


@pytest.mark.parametrize(
    ("job", "options", "redone"),
    [
        ("own", {}, f"{ALWAYS} float geo grey16 pq press"),
        ("own", UPGRADE, f"{ALWAYS} geo pq turned"),
        ("blurred", {}, f"{ALWAYS} adobe alpha float grey16 p3 pq press"),
        ("blurred", UPGRADE, f"{ALWAYS} alpha turned"),
        ("clips", {}, "alpha hdr interlaced odd"),
        ("clips", {"as_stored": True}, "alpha odd"),
    ],
)
def test_only_what_differs_is_done_again_and_nothing_is_looked_at_twice(job, options, redone, monkeypatch):
    summary = again(job, report="report.jsonl", prune=True, **options)
    assert {Path(row["source"]).stem for row in rows("done")} == set(redone.split())
    assert (summary.failed, summary.stale) == (0, [])
    again(job, "fresh", **options)
    found = compare_trees(f"out/{job}", "fresh", 0, ReadOptions())
    assert not (found.failures or found.only_in_a or found.only_in_b)
    assert {each.source for each in found.different} <= BY_ENCODER
    monkeypatch.delattr(first_release, "Review")
    assert counts(again(job, **options)) == (0, summary.done + summary.unchanged, 0)


def test_a_dry_run_leaves_the_record_as_it_was():
    before = Path("out/own/.pixmill.jsonl").read_bytes()
    assert again("own", dry_run=True).unchanged == 18
    assert Path("out/own/.pixmill.jsonl").read_bytes() == before


def test_metadata_was_never_kept():
    assert again("own", keep_metadata=True).unchanged == 0


@pytest.mark.parametrize("job", ["npy", "tar"])
def test_a_pack_stays_under_the_upgrade_options(job, monkeypatch):
    before = tree(Path("out", job))
    assert counts(again(job, **UPGRADE)) == (0, 3, 0)
    monkeypatch.delattr(first_release, "Review")
    assert counts(again(job, **UPGRADE)) == (0, 3, 0) and tree(Path("out", job)) == before
    assert counts(again(job, depth=8)) == (3, 0, 0)


@pytest.mark.parametrize(("job", "options"), [("npy", {"depth": 8}), ("tar", {"as_stored": True})])
def test_one_input_that_differs_makes_a_pack_anew(job, options):
    before = tree(Path("out", job))
    assert counts(again(job, **options)) == (3, 0, 0) and tree(Path("out", job)) != before
