"""Folders as pixmill 0.1.0 left them: each file's time, and its bytes deflated, in written_by_0.1.0.json."""

import io
import json
import os
import tarfile
from pathlib import Path

import pytest
from job.folders import counts, fill, noise, pixels_of, restore, run_here, save, tree

SNAPSHOT = json.loads(Path(__file__).with_name("written_by_0.1.0.json").read_text())


@pytest.fixture(autouse=True)
def restored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    restore(SNAPSHOT)


def again(job, dst=None, **more):
    src, steps, options = SNAPSHOT["jobs"][job]
    return run_here(src, dst or f"out/{job}", steps, **options, **more)


def content(name, data):
    """PNG is compressed in another way now, so its pixels count."""
    if name.endswith(".tar"):
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            return [(each.name, each.mode, content(each.name, tar.extractfile(each).read())) for each in tar]
    return pixels_of(io.BytesIO(data)).tolist() if name.endswith(".png") else data


def visible(folder):
    return {
        name: content(name, data) for name, data in tree(Path(folder)).items() if not name.startswith(".")
    }


@pytest.mark.parametrize("job", SNAPSHOT["jobs"])
def test_nothing_sound_is_done_again(job):
    def times():
        return {name: os.stat(f"out/{job}/{name}").st_mtime_ns for name in visible(f"out/{job}")}

    before = times()
    for _ in range(2):
        summary = again(job, prune=True)
        assert (summary.done, summary.failed, summary.stale, summary.stopped) == (0, 0, [], None)
        assert summary.unchanged and times() == before


@pytest.mark.parametrize("job", SNAPSHOT["jobs"])
def test_the_same_job_writes_the_same_files(job):
    again(job, "fresh")
    assert visible("fresh") == visible(f"out/{job}")


def test_what_has_changed_is_done_and_what_has_gone_is_pruned():
    save(Path("classes/ant/a.png"), noise())
    os.remove("classes/bee/c.png")
    summary = again("tree", prune=True)
    assert (*counts(summary), summary.stale) == (1, 1, 0, ["bee/c_0.png", "bee/c_1.png"])


def test_an_output_without_data_is_mended():
    path, good = Path("out/parts/ant/a.png"), visible("out/parts")
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_mtime_ns,) * 2)
    assert counts(again("parts")) == (1, 2, 0) and visible("out/parts") == good


def test_outputs_of_private_inputs_become_private():
    os.chmod("classes/ant/a.png", 0o600)
    assert counts(again("parts")) == (0, 3, 0)
    assert os.stat("out/parts/ant/a.png").st_mode & 0o077 == 0


def test_another_source_is_told_by_its_files():
    before = visible("out/parts")
    summary = run_here(fill(Path("other"), "ant/a.png", "new.png"), "out/parts", prune=True)
    assert counts(summary) == (1, 0, 1) and before.items() < visible("out/parts").items()
    assert counts(again("parts", prune=True)) == (0, 3, 0) and "new.png" in visible("out/parts")


def test_a_killed_runs_files_are_still_pixmills_own():
    record = Path("out/tree/.pixmill.jsonl")
    record.write_text("".join(line for line in record.read_text().splitlines(True) if '"done"' not in line))
    (leftover := Path(f"out/tree/ant/.pixmill-{'0' * 20}.tmp")).touch()
    assert counts(run_here("classes", "out/tree", ["blur:3"], copies=2)) == (3, 0, 0)
    assert not leftover.exists()
