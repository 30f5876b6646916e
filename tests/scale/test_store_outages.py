"""A store that is busy, gone or silent."""

import signal
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest
from job.folders import fill
from scale.servers import serving, start

from pixmill.engine.storage import patience
from pixmill.engine.storage.store import open_store


@pytest.fixture
def clock(monkeypatch):
    """Pauses take no time, and are added up. The libraries make a single attempt."""
    clock = SimpleNamespace(now=0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(patience, "time", clock)
    monkeypatch.setattr(patience, "_FIRST_PAUSE", 20)
    monkeypatch.setattr(patience, "_LONGEST_PAUSE", 20)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    return clock


@pytest.mark.parametrize(
    "fault",
    [(503, "SlowDown"), (503, "Unavailable"), (500, "InternalError"), "close", "reset", "cut"],
    ids=str,
)
def test_half_a_minute_of_faults_is_ridden_out(bucket, gate, clock, fault):
    bucket.put("a", b"old")
    store = open_store(bucket.url)
    for call, expected in [
        (lambda: [each.name for each in store.list()], ["a"]),
        (lambda: store.read("a"), b"old"),
        (lambda: store.write("b", b"new").size, 3),
    ]:
        gate.rule = lambda _, end=clock.now + 30: fault if clock.now <= end else None
        assert call() == expected
    assert clock.now > 60 and bucket.get("b") == b"new"


def test_a_long_outage_is_waited_out_once(bucket, gate, clock):
    gate.rule = lambda _: (503, "ServiceUnavailable")
    store = open_store(bucket.url)
    for name in "abc":
        with pytest.raises(OSError, match="ServiceUnavailable"):
            store.read(name)
    assert clock.now == pytest.approx(patience.OUTAGE_SECONDS)


def test_mistakes_are_not_waited_out(bucket, gate, clock, closed_port, monkeypatch):
    with pytest.raises(FileNotFoundError):
        list(open_store(f"{bucket.url}-missing").list())
    gate.rule = lambda _: (403, "AccessDenied")
    with pytest.raises(PermissionError):
        open_store(bucket.url).read("a")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    with pytest.raises(OSError, match="Could not connect"):
        list(open_store(bucket.url).list())
    assert clock.now == 0


def test_a_server_that_has_answered_may_be_restarting(clock, monkeypatch, tmp_path):
    (tmp_path / "a").write_text("text")
    monkeypatch.chdir(tmp_path)
    with serving(SimpleHTTPRequestHandler) as server:
        store = open_store(server.url)
        assert store.read("a") == b"text"
    with pytest.raises(ConnectionRefusedError):
        store.read("a")
    assert clock.now >= 30


def test_hurry_ends_calls_that_are_under_way(bucket, gate, monkeypatch):
    monkeypatch.setattr(patience, "PARTING_SECONDS", 1)
    store = open_store(bucket.url)
    gate.rule = lambda request: "stall" if request.command == "GET" else None
    reads = [store.pool.submit(store.read, str(number)) for number in range(30)]
    assert gate.stalled.wait(30)
    store.hurry()
    assert all(isinstance(read.exception(timeout=5), TimeoutError) for read in reads)
    with pytest.raises(TimeoutError, match="does not answer"):
        store.remove("a")


def test_parting_calls_are_made_after_hurry(bucket):
    store = open_store(bucket.url)
    store.write("lock", b"")
    store.hurry()
    store.remove("lock")
    assert bucket.names() == []


def test_a_stalled_pool_does_not_hold_up_the_exit(bucket, gate):
    gate.rule = lambda _: "stall"
    code = f"""if True:
        from pixmill.engine.storage.store import open_store
        store = open_store({bucket.url!r})
        store.pool.submit(store.read, "a")
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", "-c", code], **pipes) as process:
        try:
            assert gate.stalled.wait(60)
            assert process.communicate(b"\n", timeout=8) == (None, b"")
        finally:
            process.kill()


@pytest.mark.parametrize("moment", ["prefix=in", ".lock", "out/a.png"])
def test_ctrl_c_ends_a_run_on_a_stalled_server(bucket, gate, src, moment):
    gate.rule = lambda request: "stall" if moment in request.path or gate.stalled.is_set() else None
    with start(bucket.upload(fill(src, "a.png"), "in"), f"{bucket.url}/out", "--device=cpu") as process:
        try:
            assert gate.stalled.wait(60)
            process.send_signal(signal.SIGINT)
            _, said = process.communicate(timeout=10)
        finally:
            process.kill()
    assert process.returncode == 130 and len(said.splitlines()) < 5, said
