import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from job.folders import in_every_process
from scale.servers import TRAPS, Bucket, Gate, sealed_environment, serving


@pytest.fixture(scope="session")
def environment():
    """Starts the S3 server, and gives the variables for every process of these tests."""
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server.start()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Ray's sockets need a short path
        yield sealed_environment(f"http://127.0.0.1:{server.get_host_and_port()[1]}", folder)
    server.stop()


@pytest.fixture(autouse=True)
def _sealed(environment):
    with patch.dict(os.environ, environment, clear=True):
        yield


@pytest.fixture
def bucket(_sealed):
    pytest.importorskip("s3fs")
    client = pytest.importorskip("boto3").Session().client("s3")
    return Bucket(client, f"test-{secrets.token_hex(6)}")


@pytest.fixture
def gate(bucket, monkeypatch):
    """pixmill's requests go through it, and those of `bucket` do not."""
    with serving(Gate) as server:
        server.behind = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
        server.rule, server.stalled, server.closing = lambda _: None, threading.Event(), threading.Event()
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server
        server.closing.set()


@pytest.fixture(scope="session")
def cluster(environment, tmp_path_factory):
    pytest.importorskip("ray")
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(TRAPS)
    with subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("ray_nodes.py")],
        env={**environment, "PYTHONPATH": f"{site}{os.pathsep}{environment['PYTHONPATH']}"},
        cwd=site,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as nodes:

        def replace_second_node():
            print(file=nodes.stdin, flush=True)
            assert nodes.stdout.readline() == "replaced\n"

        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield SimpleNamespace(option=f"--ray={address}", replace_second_node=replace_second_node)


@pytest.fixture
def closed_port():
    """Bound, so that nothing else takes it, and not listening."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def objects(tmp_path, monkeypatch):
    """The folder behind gs://, abfs://, hf:// and plain://, in this process and in its workers."""
    pytest.importorskip("fsspec")
    from scale.file_systems import register

    monkeypatch.setenv("TEST_OBJECTS", str(tmp_path / "objects"))
    in_every_process(monkeypatch, tmp_path / "site", "import scale.file_systems as it; it.register()")
    with patch.dict(sys.modules["fsspec.registry"]._registry):
        register()
        yield tmp_path / "objects"
