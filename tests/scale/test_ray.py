import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import pytest
from job.folders import fill, in_every_process, numbered, tree
from scale.servers import await_file, finish, refusal, start

from pixmill.engine import PixmillError, run
from pixmill.engine.chain import Chain
from pixmill.engine.options import Options
from pixmill.engine.settings import Settings

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="looks at processes through /proc"),
    pytest.mark.workers("threads"),
]


@pytest.fixture
def alone(src, tmp_path):
    """What a plain run makes of SRC."""

    def made():
        run(src, tmp_path / "alone", device="cpu", workers=1)
        return tree(tmp_path / "alone")

    return made


def is_alive(pid):
    """A zombie, which a container may leave for long, has no command line."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


def counted(summary):
    return summary["done"], summary["unchanged"], summary["failed"]


def test_two_nodes_give_one_summary_report_and_record(cluster, src, dst, tmp_path, alone):
    fill(src, *numbered(40))
    (src / "broken.png").write_text("no picture")
    summary, lines = finish(start(src, dst, cluster.option, "--report", tmp_path / "report"), code=1)
    assert counted(summary) == (40, 0, 1)
    assert lines[0].startswith("41 inputs to do on Ray") and lines[0].endswith("2 workers on 2 nodes")
    report = [json.loads(line) for line in (tmp_path / "report").read_text().splitlines()]
    assert sorted(row["source"] for row in report) == sorted([*numbered(40), "broken.png"])
    assert [path.name for path in dst.glob(".*")] == [".pixmill.jsonl"]
    assert tree(dst) == alone()
    assert run(src, dst, device="cpu").unchanged == 40


def test_a_private_cluster_starts_and_ends_with_the_run(src, dst, alone):
    pytest.importorskip("ray")
    summary, lines = finish(start(fill(src, *numbered(9)), dst, "--ray=local", "--device=cpu", "--quiet"))
    assert (counted(summary), lines) == ((9, 0, 0), [])
    assert tree(dst) == alone()


def test_private_nodes_start_no_process_that_a_run_has_no_use_for(cluster, environment):
    logged = {path.stem for path in Path(environment["RAY_TMPDIR"]).glob("ray/session_*/logs/*")}
    assert {"gcs_server", "raylet"} <= logged
    assert not {"dashboard", "monitor", "log_monitor"} & logged


@pytest.mark.parametrize("victim", ["worker", "actor"])
def test_the_work_of_a_killed_process_is_done_again(cluster, src, dst, alone, victim):
    process = start(fill(src, *numbered(30), "class1/waits.png"), dst, cluster.option)
    worker, actor = map(int, await_file(src / "class1/waits.png.pids", process).split())
    os.kill(worker if victim == "worker" else actor, signal.SIGKILL)
    summary, _ = finish(process)
    assert counted(summary) == (31, 0, 0)
    assert tree(dst) == alone()


def test_the_work_of_a_lost_node_is_done_again(cluster, src, dst, alone):
    """Each node is held up by one of two inputs. The first node's is then let go."""
    process = start(fill(src, "a-waits.png", "z-waits.png", *numbered(10)), dst, cluster.option)
    workers = [int(await_file(src / f"{name}-waits.png.pids", process).split()[0]) for name in "az"]
    cluster.replace_second_node()
    while all(map(is_alive, workers)):
        time.sleep(0.02)
    os.kill(*filter(is_alive, workers), signal.SIGKILL)
    summary, _ = finish(process)
    assert counted(summary) == (12, 0, 0)
    assert tree(dst) == alone()


def test_files_that_keep_killing_fail_alone(cluster, src, dst, alone):
    deadly = ["class0/kills-actor.png", "class2/kills-worker.png"]
    summary, _ = finish(start(fill(src, *numbered(30), *deadly), dst, cluster.option, "--workers=2"), code=1)
    assert [failure["source"] for failure in summary["failures"]] == deadly
    assert all("died" in failure["error"] for failure in summary["failures"])
    assert tree(dst) == {name: data for name, data in alone().items() if name not in deadly}


def test_a_run_takes_the_cores_that_another_job_leaves(src, dst, alone):
    pytest.importorskip("ray")
    script = f"""
        import ray
        from pixmill.engine import run
        from pixmill.engine.job.pools.cluster import actors, pool
        from pixmill.engine.job.pools.cluster.connection import private_ray

        class Other:
            def is_here(self):
                return True

        actors._CROWDED_SECONDS, pool.PATIENCE_SECONDS = 1000, 60  # only asking for less can help
        with private_ray():
            ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=100 << 20)
            other = ray.remote(num_cpus=2)(Other).remote()
            ray.get(other.is_here.remote())
            while ray.available_resources().get("CPU") != 1:
                pass
            print(run({str(fill(src, *numbered(6)))!r}, {str(dst)!r}, device="cpu", ray="auto").done)
    """
    said = subprocess.check_output([sys.executable, "-P", "-c", textwrap.dedent(script)], timeout=120)
    assert said.split()[-1] == b"6" and tree(dst) == alone()


def test_ctrl_c_stops_the_clusters_workers(cluster, src, dst, alone):
    process = start(fill(src, *numbered(30), "class1/waits.png"), dst, cluster.option)
    worker = await_file(src / "class1/waits.png.pids", process).split()[0]
    process.send_signal(signal.SIGINT)
    summary, _ = finish(process, code=130)
    assert summary["done"] + summary["failed"] == 31
    assert not is_alive(worker)
    assert not run(src, dst, device="cpu").failures
    assert tree(dst) == alone()


def test_sigterm_ends_the_run_and_its_workers_without_a_word(cluster, src, dst):
    process = start(fill(src, "waits.png"), dst, cluster.option, "--quiet")
    worker = await_file(src / "waits.png.pids", process).split()[0]
    process.terminate()
    assert finish(process, code=-signal.SIGTERM) == ("", [])
    deadline = time.monotonic() + 40
    while is_alive(worker):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("unseen", ["src", "dst", "masks"])
def test_a_path_that_workers_cannot_see_is_named(cluster, src, dst, tmp_path, unseen):
    places = {"src": fill(src, "a.png"), "dst": dst, "masks": fill(tmp_path / "masks", "a.png")}
    places[unseen] = f"/proc/self/cwd/{unseen}"
    words = places["src"], places["dst"], "--masks", places["masks"], cluster.option
    assert f"cannot see {places[unseen]}" in refusal(*words, cwd=tmp_path)
    assert not dst.exists()


def test_an_archive_that_workers_cannot_see_is_named(cluster, src, dst, tmp_path):
    shutil.make_archive(tmp_path / "all", "zip", fill(src, "photos/a.png"))
    line = refusal("zip://photos::all.zip", dst, cluster.option, cwd=tmp_path)
    assert line.endswith("zip://photos::all.zip: No such file or directory")
    assert not dst.exists()


def test_a_cluster_without_gpus_refuses_device_gpu(cluster, src, dst):
    assert "has no GPU" in refusal(fill(src, "a.png"), dst, cluster.option, "--device=gpu")
    assert not dst.exists()


def test_a_wrong_token_gets_one_line(cluster, src, dst, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "not-the-clusters")
    line = refusal(fill(src, "a.png"), dst, cluster.option)
    assert "token" in line and "not-the-clusters" not in line


def test_an_unreachable_cluster_gets_one_line(src, dst, closed_port):
    pytest.importorskip("ray")
    assert "cannot reach a Ray cluster" in refusal(fill(src, "a.png"), dst, f"--ray=127.0.0.1:{closed_port}")
    web_server = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    assert "something else listens" in refusal(src, dst, f"--ray={web_server}")
    assert "HOST:PORT" in refusal(src, dst, "--ray=lcoal")
    assert not dst.exists()


def test_extras_are_needed_only_by_their_options(src, dst, tmp_path, monkeypatch):
    in_every_process(monkeypatch, tmp_path / "site", "sys.modules.update(ray=None, fsspec=None, s3fs=None)")
    assert "pixmill[ray]" in refusal(fill(src, "a.png"), dst, "--ray=local")
    assert "pixmill[s3]" in refusal("s3://bucket/in", dst)
    assert "pixmill[s3]" in refusal(src, "s3://bucket/out")
    assert not dst.exists()
    assert counted(finish(start(src, dst, "--device=cpu"))[0]) == (1, 0, 0)


def test_ray_chooses_the_gpu(src, dst):
    with pytest.raises(PixmillError, match="CUDA_VISIBLE_DEVICES"):
        run(fill(src, "a.png"), dst, device="gpu:1", ray="local")


BUSY = {"big": {"CPU": 4.5, "GPU": 2}, "small": {"GPU": 1}, "plain": {"CPU": 1}}
FULL = {"big": {}, "small": {}, "plain": {"CPU": 0.5}}


@pytest.mark.parametrize(
    ("device", "free", "expected"),
    [
        ("auto", {}, [("big", 3, 1), ("big", 3, 1), ("big", 4, 1), ("small", 2, 1)]),
        ("cpu", {}, [("big", 10, 0), ("small", 2, 0), ("plain", 8, 0)]),
        ("auto", BUSY, [("big", 2, 1), ("big", 2, 1), ("small", 0, 1)]),
        ("cpu", BUSY, [("big", 4, 0), ("plain", 1, 0)]),
        ("auto", FULL, [("big", 1, 0), ("small", 1, 0), ("plain", 1, 0)]),
        ("gpu", FULL, [("big", 0, 1), ("big", 0, 1), ("big", 0, 1), ("small", 0, 1)]),
    ],
)
def test_each_free_gpu_gets_an_actor_with_its_part_of_the_free_cores(device, free, expected):
    pytest.importorskip("ray")
    from pixmill.engine.job.pools.cluster.pool import shares_of

    resources = {"big": (10, 3), "small": (2, 1), "plain": (8, 0), "head": (0, 0), "dead": (4, 4)}
    nodes = [
        {"NodeID": id, "NodeManagerAddress": "", "Alive": id != "dead", "Resources": {"CPU": cpu, "GPU": gpu}}
        for id, (cpu, gpu) in resources.items()
    ]
    shares = shares_of(nodes, free, Settings(Chain([]), Options(device=device)))
    assert [(share.node, share.cores, share.gpus) for share in shares] == expected
