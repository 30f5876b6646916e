import json
import shutil

import numpy as np
import pytest
from curation.sets import pictures, put, scene, splits_in
from job.folders import run_here, tree

from pixmill.engine.curation import comparing, measuring
from pixmill.engine.curation.memory import MEASURES_FILE

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def copies():
    put("s/a.jpg", scene(0))
    put("s/b.png", scene(0, 2))
    put("s/c.png", scene(1))


def test_the_largest_stays_and_the_report_names_it(tmp_path):
    copies()
    summary = run_here("s", "o", dedupe=True, report="report.jsonl")
    assert (summary.done, summary.dropped, pictures("o")) == (2, 1, ["b.png", "c.png"])
    lines = map(json.loads, (tmp_path / "report.jsonl").read_text().splitlines())
    assert {it["source"]: it["reason"] for it in lines if it["status"] == "dropped"} == {
        "a.jpg": "dedupe: a copy of b.png"
    }


def test_a_leak_is_dropped_from_training():
    put("s/train/cat/large.png", scene(0, 2))
    put("s/train/cat/other.png", scene(1))
    put("s/valid/dog/small.jpg", scene(0))
    summary = run_here("s", "o", dedupe=True)
    assert pictures("o") == ["train/cat/other.png", "valid/dog/small.jpg"]
    assert "another class's folder" in summary.warnings[0]


def test_the_one_that_stays_passes_keep():
    put("s/train/large.png", scene(0, 2))
    put("s/val/small.png", scene(0))
    run_here("s", "o", "keep:min-side=60", dedupe=True)
    assert pictures("o") == ["train/large.png"]


def test_labels_are_not_lost_to_an_unlabelled_copy():
    put("s/images/large.png", scene(0, 2))
    put("s/images/small.png", scene(0))
    put("s/labels/small.txt", "0 0.5 0.5 0.2 0.2\n")
    run_here("s", "o", dedupe=True)
    assert pictures("o") == ["images/small.png"]


def test_objects_are_not_lost_to_an_empty_label_file():
    for name, scale, label in ("empty", 3, ""), ("cat", 2, "0 .5 .5 .2 .2"), ("dog", 1, "1 .5 .5 .2 .2"):
        put(f"s/images/{name}.png", scene(0, scale))
        put(f"s/labels/{name}.txt", label)
    (warning,) = run_here("s", "o", dedupe=True).warnings
    assert pictures("o") == ["images/cat.png"]
    assert "the original lacks" in warning and "images/dog.png (kept as images/cat.png)" in warning


def test_a_mirror_image_in_another_class_is_no_copy():
    put("s/left/a.png", scene(0, 2))
    put("s/left/b.png", scene(0))
    put("s/right/a.png", scene(0, 2)[:, ::-1])
    put("s/right/b.png", scene(0)[:, ::-1])
    assert not run_here("s", "o", dedupe=True).warnings
    assert pictures("o") == ["left/a.png", "right/a.png"]


def test_frames_that_differ_in_a_spot_stay_and_share_a_split():
    for number in range(4):
        frame = scene(0, 8).copy()
        frame[100:104, 80 * number :][:, :4] ^= 16
        put(f"s/{number}.png", frame)
    assert run_here("s", "o", dedupe=True, split="50,50").dropped == 0
    assert len(set(splits_in("o").values())) == 1


def test_a_rerun_looks_only_at_what_is_new(monkeypatch, tmp_path):
    copies()
    run_here("s", "o", dedupe=True)
    seen = []
    for sink in (measuring.Measuring, comparing.Comparing):

        def watched(self, result, write=sink.write):
            seen.append(result.item.name)
            write(self, result)

        monkeypatch.setattr(sink, "write", watched)
    summary = run_here("s", "o", dedupe=True)
    assert (summary.unchanged, summary.dropped, summary.stale, seen) == (2, 1, [], [])
    put("s/0.png", scene(2))
    put("s/c.png", scene(3))
    assert (run_here("s", "o", dedupe=True).dropped, sorted(seen)) == (1, ["0.png", "c.png"])
    (tmp_path / "o" / MEASURES_FILE).write_bytes(b"PK\3\4 damaged")
    summary = run_here("s", "o", dedupe=True)
    assert (summary.unchanged, summary.dropped, summary.failed) == (3, 1, 0)


def test_reruns_follow_the_set(tmp_path):
    copies()
    run_here("s", "o")
    assert run_here("s", "o", dedupe=True).set_aside == ["a.jpg"]
    (tmp_path / "s/b.png").unlink()
    run_here("s", "o", dedupe=True, prune=True)
    assert pictures("o") == ["a.jpg", "c.png"]


def test_an_original_that_is_left_out_counts_only_while_dst_holds_it():
    copies()
    for pack, dropped in ((None, 1), ("tar", 0)):
        run_here("s", f"o{pack}", dedupe=True, pack=pack)
        assert run_here("s", f"o{pack}", dedupe=True, pack=pack, exclude="b.png").dropped == dropped
    assert run_here("s", "new", dedupe=True, exclude="b.png").dropped == 0


def test_an_array_has_no_row_for_a_copy():
    copies()
    run_here("s", "o", "resize:8x8", dedupe=True, pack="npy")
    run_here("s", "p", "resize:8x8", exclude="a.jpg", pack="npy")
    assert np.array_equal(np.load("o/images.npy"), np.load("p/images.npy"))


def test_a_dry_run_tells_and_writes_nothing(tmp_path):
    copies()
    summary = run_here("s", "o", dedupe=True, split="50,50", dry_run=True)
    assert (summary.planned, summary.dropped, tree(tmp_path / "o")) == (2, 1, {})


def test_damaged_files_fail_and_are_no_copies():
    put("s/a.png", "damaged")
    shutil.copy("s/a.png", "s/b.png")
    summary = run_here("s", "o", dedupe=True, split="80,20")
    assert (summary.failed, summary.dropped) == (2, 0)


def test_point_files_are_copies_as_equal_files():
    for name, x in zip("abc", (1, 2, 1), strict=True):
        put(f"s/{name}.csv", f"x,y\n0.{x},0.5\n")
    summary = run_here("s", "o", "coord-flip", dedupe=True)
    assert (summary.done, summary.dropped) == (2, 1)


def test_copies_in_an_archive():
    copies()
    put("s/flat.png", np.zeros((9, 9), np.uint8))
    shutil.copy("s/flat.png", "s/flat_again.png")
    run_here(shutil.make_archive("s", "gztar", "s"), "o", dedupe=True)
    assert pictures("o") == ["b.png", "c.png", "flat.png"]
