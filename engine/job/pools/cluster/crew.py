"""A cluster in the place of one machine's hardware."""

import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import ray

from ....devices.choice import Device
from ....errors import PixmillError
from ....job.places import Landmarks
from ....settings import Settings
from .connection import connected
from .seats import POLL_SECONDS, RemoteWorker, Seat, Share

STRAGGLER_SECONDS = 20
"""How long the start waits for further actors once one is open. Later ones join as they come."""
PATIENCE_SECONDS = 600
"""How long a run waits while it has no actor at all."""


@dataclass(frozen=True)
class ClusterDevice(Device):
    def __str__(self) -> str:
        return "gpu" if self.gpu else "cpu"

    def describe(self) -> str:
        return f"Ray: {self.reason}"


class Cluster:
    def __init__(self, settings: Settings, address: str) -> None:
        self._settings, self._address = settings, address
        self.workers: list[RemoteWorker] = []
        self._seats: list[Seat] = []
        self._places: list[Seat] = []
        """The seat of each lane, in the order that spreads a small job over the seats."""
        self._held = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def lanes(self) -> int:
        self._connect()
        return len(self._places)

    def start(self, workers: int) -> None:
        self._connect()
        for seat in self._places[len(self.workers) : workers]:
            self.workers.append(RemoteWorker(seat, self._check_presence))

    def wait(self, landmarks: Landmarks) -> Device:
        seats = [seat for seat in self._seats if seat.workers]
        for seat in seats:
            seat.open(landmarks)
        self._last_seen = none_yet = time.monotonic()
        while late := [seat for seat in seats if not seat.await_actor(0)]:
            if len(late) == len(seats):
                self._check_presence()
                none_yet = time.monotonic()
            elif time.monotonic() - none_yet > STRAGGLER_SECONDS:
                break
            ray.wait([seat.opening for seat in late], timeout=POLL_SECONDS)
        return _describe(seats)

    def _connect(self) -> None:
        if self._seats:
            return
        self._held.enter_context(connected(self._address))
        for share in shares_of(ray.nodes(), self._settings):
            self._seats.append(seat := Seat(share, self._settings))
            self._held.callback(seat.close)
        rounds = zip_longest(*([seat] * seat.lanes for seat in self._seats))
        self._places = [seat for seats in rounds for seat in seats if seat]

    def _check_presence(self) -> None:
        if any(seat.device for seat in self._seats):
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > PATIENCE_SECONDS:
            raise PixmillError(
                f"the Ray cluster has had no room for a worker for {PATIENCE_SECONDS} s; see `ray status`"
            )


def shares_of(nodes: list[dict[str, Any]], settings: Settings) -> list[Share]:
    """One for each GPU, with its part of the node's cores; where there is no GPU, one for each node."""
    device = settings.options.device.lower()
    on_gpus, on_cpus = [], []
    for node in filter(lambda node: node["Alive"], nodes):
        place = node["NodeID"], node["NodeManagerAddress"]
        cores, gpus = (int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
        on_gpus += [Share(*place, (cores + number) // gpus, 1) for number in range(gpus)]
        on_cpus += [Share(*place, cores, 0)] * bool(cores)
    if device != "cpu" and not settings.chain.is_on_points:
        if on_gpus:
            return on_gpus
        if device != "auto":
            raise PixmillError(
                "the Ray cluster has no GPU; see `pixmill doctor` on its nodes, or use --device cpu"
            )
    if not on_cpus:
        raise PixmillError("the Ray cluster has no node with cores to work on; see `ray status`")
    return on_cpus


def _describe(seats: list[Seat]) -> Device:
    devices = [seat.device for seat in seats if seat.device]
    kinds = Counter(device.gpu.name if device.gpu else device.describe() for device in devices)
    workers, nodes = sum(seat.workers for seat in seats), len({seat.share.node for seat in seats})
    actors = ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
    words = f"{actors}; {workers} worker{'s' * (workers != 1)} on {nodes} node{'s' * (nodes != 1)}"
    return ClusterDevice(next((device.gpu for device in devices if device.gpu), None), words)
