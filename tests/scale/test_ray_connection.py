"""What Ray is told, and what its processes then do."""

import os
import shutil
import subprocess
import sys
from ipaddress import ip_address

import pytest
from job.folders import in_every_process

from pixmill.engine import PixmillError
from pixmill.engine.job.pools.cluster import connection

# Notes where Python processes turn, and stops them short of anything but loopback.
WATCH = """
    def watch(event, arguments):
        if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        elif event == "socket.getaddrinfo" and arguments[0]:
            host = arguments[0]
        else:
            return
        if host not in ("127.0.0.1", "::1", "localhost"):
            with open(os.environ["TEST_CONTACTS"], "a") as file:
                print(host, file=file)
            raise PermissionError(host)
    sys.addaudithook(watch)
"""
PROGRAM = """
import sys, ray
from pixmill.engine.job.pools.cluster.connection import connected

with connected(sys.argv[1]):
    assert not ray.get_runtime_context().runtime_env
    assert ray.get(ray.remote(num_cpus=0)(lambda: 7).remote(), timeout=60) == 7
    print(*(node["NodeManagerAddress"] for node in ray.nodes()))
"""


@pytest.mark.parametrize("kind", ["private", "joined"])
def test_under_uv_run_nothing_is_uploaded_or_leaves_loopback(kind, request, tmp_path, monkeypatch):
    pytest.importorskip("ray")
    address = (
        request.getfixturevalue("cluster").option.removeprefix("--ray=") if kind == "joined" else "local"
    )
    in_every_process(monkeypatch, tmp_path / "site", WATCH)
    monkeypatch.setenv("TEST_CONTACTS", str(contacts := tmp_path / "contacts"))
    (tmp_path / "program.py").write_text(PROGRAM)
    # Ray knows uv by the command line of a parent process, so a shell of that name will do.
    (tmp_path / "uv").symlink_to(shutil.which("sh"))
    (tmp_path / "run").write_text(f'"{sys.executable}" "$@"; exit $?')
    command = [tmp_path / "uv", "run", "program.py", address]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert {ip_address(host).is_loopback for host in done.stdout.split()} == {True}
    assert not contacts.exists(), contacts.read_text()


def test_a_private_ray_leaves_no_setting_behind(monkeypatch):
    node = pytest.importorskip("ray._private.node")
    monkeypatch.setenv("RAY_worker_niceness", "5")
    monkeypatch.delenv("RAY_USAGE_STATS_ENABLED")
    before = dict(os.environ), dict(vars(node.Node))
    with connection.private_ray():
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == os.environ["RAY_worker_niceness"] == "0"  # noqa: SIM112
    assert (dict(os.environ), dict(vars(node.Node))) == before


def test_a_missing_client_is_named(monkeypatch, closed_port):
    pytest.importorskip("ray")
    monkeypatch.setitem(sys.modules, "grpc", None)
    with (
        pytest.raises(PixmillError, match=r"pip install 'ray\[client\]'"),
        connection.connected(f"ray://127.0.0.1:{closed_port}"),
    ):
        pass
