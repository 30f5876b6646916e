"""Real processes, stopped in the ways that real runs are."""

import json
import random
import shlex
import signal
import subprocess
import time

import pytest
from job.folders import COMMAND, counts, fill, in_every_process, numbered, tree

from pixmill.engine import run

SLOW_RENAMES = """
    sys.addaudithook(lambda event, _: time.sleep(0.02) if is_worker and event == "os.rename" else None)
"""


@pytest.fixture
def undisturbed(src, tmp_path):
    run(fill(src, *numbered(60)), tmp_path / "undisturbed", device="cpu", workers=1)
    return tree(tmp_path / "undisturbed")


def start(src, dst):
    """Returns once the run has written something new."""
    before = set(dst.rglob("*.png"))
    words = ["run", src, dst, "--device", "cpu", "--workers", "2", "--json"]
    process = subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    while set(dst.rglob("*.png")) == before and process.poll() is None:
        time.sleep(0.005)
    return process


def test_runs_killed_at_random_moments_resume_to_the_same_tree(src, dst, tmp_path, monkeypatch, undisturbed):
    in_every_process(monkeypatch, tmp_path / "site", SLOW_RENAMES)
    moments = random.Random(1)
    for _ in range(3):
        process = start(src, dst)
        time.sleep(moments.uniform(0, 0.2))
        process.kill()
        process.communicate()
        assert all(
            path.read_bytes() == undisturbed[str(path.relative_to(dst))] for path in dst.rglob("*.png")
        )
    summary = run(src, dst, device="cpu")
    assert summary.done + summary.unchanged == 60
    assert tree(dst) == undisturbed


def test_a_file_renamed_but_not_recorded_is_pixmills_own_and_others_are_not(src, dst, tmp_path, monkeypatch):
    fill(src, *(f"{number:02}.png" for number in range(20)))
    dst.mkdir()
    (dst / "00.png").write_text("mine")
    kill_before_third_rename = """
        def hook(event, arguments):
            if is_worker and event == "os.rename" and arguments[1].endswith("03.png"):
                os.kill(os.getppid(), signal.SIGKILL)
                time.sleep(60)
        sys.addaudithook(hook)
    """
    with monkeypatch.context() as patch:
        in_every_process(patch, tmp_path / "site", kill_before_third_rename)
        killed = subprocess.run(
            [*COMMAND, "run", src, dst, "--device=cpu", "--workers=1"], capture_output=True
        )
    assert killed.returncode == -signal.SIGKILL
    assert len(list(dst.glob(".pixmill-*.tmp"))) == 1
    (src / "02.png").unlink()
    (src / "03.png").unlink()
    summary = run(src, dst, device="cpu", workers=1)
    assert (*counts(summary), summary.stale) == (17, 0, 1, ["02.png"])
    assert (dst / "00.png").read_text() == "mine"
    assert not list(dst.glob("*.tmp"))


def test_ctrl_c_accounts_for_everything_and_leaves_no_temporary_files(
    src, dst, tmp_path, monkeypatch, undisturbed
):
    in_every_process(monkeypatch, tmp_path / "site", SLOW_RENAMES.replace("0.02", "0.2"))
    process = start(src, dst)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    summary = json.loads(out)
    assert (process.returncode, summary["done"] + summary["failed"]) == (130, 60)
    assert b"Traceback" not in err
    assert tree(dst).items() < undisturbed.items()


def test_a_file_that_kills_its_worker_fails_alone(src, dst, tmp_path, monkeypatch, undisturbed):
    deadly_files = f"""
        def hook(event, arguments):
            name = str(arguments[0]) if is_worker and event == "open" else ""
            if name.endswith("031.png") and not os.path.exists({str(tmp_path / "once")!r}):
                os.mkdir({str(tmp_path / "once")!r})
                os.kill(os.getpid(), signal.SIGKILL)
            if name.endswith("006.png"):
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
    """
    in_every_process(monkeypatch, tmp_path / "site", deadly_files)
    summary = run(src, dst, device="cpu", workers=1)
    assert counts(summary) == (59, 0, 1)
    assert summary.failures[0].source == "class0/006.png"
    assert "worker died" in summary.failures[0].error
    assert tree(dst) == {name: data for name, data in undisturbed.items() if name != "class0/006.png"}


def test_workers_that_cannot_start_end_the_run(src, dst, tmp_path, monkeypatch):
    in_every_process(monkeypatch, tmp_path / "site", "os._exit(7)")
    summary = run(fill(src, "a.png"), dst, device="cpu")
    assert (summary.failed, summary.stopped) == (1, "a worker could not start (exit code 7)")


def test_running_out_of_space_stops_the_run_and_leaves_whole_files(
    src, dst, tmp_path, monkeypatch, undisturbed
):
    small_disk = """
        write, room = os.write, [30_000]
        def write_until_full(descriptor, data):
            if not room[0]:
                raise OSError(28, "No space left on device")
            written = write(descriptor, data[: room[0]])
            room[0] -= written
            return written
        os.write = write_until_full
    """
    with monkeypatch.context() as patch:
        in_every_process(patch, tmp_path / "site", small_disk)
        summary = run(src, dst, device="cpu", workers=1)
    assert "No space left" in summary.stopped
    assert 0 < summary.done == len(tree(dst)) == 60 - summary.failed
    assert tree(dst).items() < undisturbed.items()
    assert counts(run(src, dst, device="cpu", workers=1)) == (summary.failed, summary.done, 0)


def test_a_real_disk_fills_and_the_run_resumes_when_there_is_room(src, dst, tmp_path, undisturbed):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=120k none {shlex.quote(str(disk))}"
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("a private mount cannot be made here")
    command = shlex.join([*COMMAND, "run", str(src), str(disk / "out"), "--device=cpu", "--json"])
    keep = shlex.join(["cp", "-a", str(disk / "out"), str(dst)])
    full = subprocess.run(
        ["unshare", "-rm", "sh", "-c", f"{mount} && {command}; {keep}"], capture_output=True
    )
    assert "No space left" in json.loads(full.stdout)["stopped"]
    assert tree(dst).items() < undisturbed.items()
    assert run(src, dst, device="cpu").failures == []
    assert tree(dst) == undisturbed
