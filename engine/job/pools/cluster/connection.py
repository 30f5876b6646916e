"""Joining a Ray cluster, or starting a private one that talks to nothing beyond this machine."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from ....errors import PixmillError
from ....machine import usable_cores
from ....storage.urls import redacted

_KNOCK_SECONDS = 5
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
"""What a gRPC client says first, and the type of the frame that answers it."""
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # as a plain run's workers; Ray's default yields to every other program
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: take loopback as the node's address
}
_PRIVATE_HEAD = {"include_dashboard": False, "object_store_memory": 256 << 20}
"""Only names pass through the object store."""


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A program that has called `ray.init` keeps its connection."""
    import ray
    from ray._private import ray_constants, worker

    if ray.is_initialized():
        yield
        return
    if address.startswith("ray://") and not find_spec("grpc"):
        raise PixmillError(
            f"--ray {redacted(address)}: ray:// needs Ray's client; add it with: pip install 'ray[client]'"
        )
    with ExitStack() as held:
        held.enter_context(_replaced(worker, "_worker_logs_enabled", False))  # else on our stdout
        # Under `uv run`, Ray would upload the current folder, with whatever data and secrets lie in it.
        held.enter_context(_replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        held.callback(ray.shutdown)
        try:
            if address == "local":
                held.enter_context(private_ray())
                _join(address, num_cpus=usable_cores(), **_PRIVATE_HEAD)
            else:
                if address != "auto":
                    _knock(address)
                _join(address)
        except Exception as error:
            problem = "Ray does not start" if address == "local" else "cannot reach a Ray cluster there"
            mend = "" if address == "local" else "; check the address, or use --ray local"
            raise PixmillError(redacted(f"--ray {address}: {problem} ({gist(error)}){mend}")) from None
        yield


@contextmanager
def private_ray() -> Iterator[None]:
    """Nodes started in this block listen on loopback only, and contact nothing else.

    Ray's API server asks the clouds' metadata services where it is, even with the dashboard and the usage
    statistics off. Its autoscaler and log monitor would only take the workers' cores. No option of
    `ray.init` leaves them out, and nothing here needs them.
    """
    from ray._private import node, ray_constants

    with ExitStack() as held:
        held.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for starter in ("start_api_server", "start_monitor", "start_log_monitor"):
            held.enter_context(_replaced(node.Node, starter, lambda *_, **__: None))
        for name, value in _PRIVATE.items():
            if name in os.environ:
                held.callback(os.environ.update, {name: os.environ[name]})
            else:
                held.callback(os.environ.pop, name, None)
            os.environ[name] = value
        yield


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Fails if Ray has dropped the name, rather than start what should be left out."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _join(address: str, **settings: Any) -> None:
    """Ray's C++ writes its complaints to stderr besides raising them, and answers SIGTERM with a stack."""
    import ray

    with open(os.dup(2), "wb") as stderr, open(os.devnull, "wb") as nowhere, ExitStack() as restored:
        if threading.current_thread() is threading.main_thread():
            restored.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        restored.callback(os.dup2, stderr.fileno(), 2)
        os.dup2(nowhere.fileno(), 2)
        ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **settings)


def gist(error: BaseException) -> str:
    """Ray's messages run to pages, and end with the cause."""
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, OSError) and cause.strerror:
        return f"{cause.filename}: {cause.strerror}" if cause.filename else cause.strerror
    lines = str(cause).strip().splitlines()
    return lines[-1].strip() if lines else type(cause).__name__


def _knock(address: str) -> None:
    """Ray would try a closed port, or its dashboard's, for many minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.scheme not in ("", "ray") or not (parts.hostname and parts.port):
        raise ValueError("an address is auto, HOST:PORT or ray://HOST:PORT")
    with socket.create_connection((parts.hostname, parts.port), _KNOCK_SECONDS) as door:
        if os.getenv("RAY_USE_TLS", "0").lower() in ("1", "true"):
            return
        door.sendall(_HTTP2_GREETING)
        if door.recv(4, socket.MSG_WAITALL)[3:] != _HTTP2_SETTINGS:
            raise ValueError("something else listens on that port; Ray's own is 6379 by default")
