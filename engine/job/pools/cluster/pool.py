"""A cluster in the place of one machine."""

import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias

import ray

from ....devices.choice import Choice
from ....errors import PixmillError
from ....settings import Settings
from ..base import Landmarks, Pool
from .actors import POLL_SECONDS, Actor, RayWorker, Share
from .connection import connected

Resources: TypeAlias = dict[str, float]

STRAGGLER_SECONDS = 20
"""How long the start waits for further actors once one is open. Later ones join as they come."""
PATIENCE_SECONDS = 600
"""How long a run waits while it has no actor at all."""


@dataclass(frozen=True)
class ClusterChoice(Choice):
    def __str__(self) -> str:
        return "gpu" if self.gpu else "cpu"

    def describe(self) -> str:
        return f"Ray: {self.reason}"


class RayPool(Pool):
    def __init__(self, settings: Settings, address: str) -> None:
        self._settings, self._address = settings, address
        self._workers: list[RayWorker] = []
        self._actors: list[Actor] = []
        self._places: list[Actor] = []
        """The actor of each worker, in the order that spreads a small job over them all."""
        self._held = ExitStack()

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def size(self) -> int:
        self._connect()
        return len(self._places)

    @property
    def workers(self) -> list[RayWorker]:
        return self._workers

    def start(self, workers: int) -> None:
        self._connect()
        for actor in self._places[len(self._workers) : workers]:
            self._workers.append(RayWorker(actor, self._check_presence))

    def wait(self, landmarks: Landmarks | None) -> Choice:
        actors = [actor for actor in self._actors if actor.workers]
        for actor in actors:
            actor.open(landmarks)
        self._last_seen = none_yet = time.monotonic()
        while late := [actor for actor in actors if not actor.await_handle(0)]:
            if len(late) == len(actors):
                self._check_presence()
                none_yet = time.monotonic()
            elif time.monotonic() - none_yet > STRAGGLER_SECONDS:
                break
            ray.wait([actor.opening for actor in late], timeout=POLL_SECONDS)
        return _describe(actors)

    def _connect(self) -> None:
        if self._actors:
            return
        self._held.enter_context(connected(self._address))
        for share in shares_of(ray.nodes(), _free_resources(), self._settings):
            self._actors.append(actor := Actor(share, self._settings))
            self._held.callback(actor.close)
        rounds = zip_longest(*([actor] * actor.size for actor in self._actors))
        self._places = [actor for actors in rounds for actor in actors if actor]

    def _check_presence(self) -> None:
        if any(actor.device for actor in self._actors):
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > PATIENCE_SECONDS:
            raise PixmillError(
                f"the Ray cluster has had no room for a worker for {PATIENCE_SECONDS} s; see `ray status`"
            )


def _free_resources() -> dict[str, Resources]:
    """By node; empty if the cluster is idle. Only a process inside the cluster can ask for them."""
    free, total = ray.available_resources(), ray.cluster_resources()
    if all(free.get(name, 0) >= total.get(name, 0) for name in ("CPU", "GPU")):
        return {}
    by_node: dict[str, Resources] = ray.get(ray.remote(num_cpus=0)(_ask_each_node).remote())
    return by_node


def _ask_each_node() -> Any:
    from ray._private.state import available_resources_per_node

    return available_resources_per_node()


def shares_of(nodes: list[dict[str, Any]], free: dict[str, Resources], settings: Settings) -> list[Share]:
    """One for each GPU, with its part of the node's cores; where there is no GPU, one for each node.

    They take what is `free`. Where nothing is, they wait for one core each.
    """
    device = settings.options.device.lower()
    on_gpus, on_cpus, on_busy_gpus, on_busy_cpus = [], [], [], []
    for node in filter(lambda node: node["Alive"], nodes):
        place, total = (node["NodeID"], node["NodeManagerAddress"]), node["Resources"]
        cores, gpus = (int(free.get(node["NodeID"], total).get(name, 0)) for name in ("CPU", "GPU"))
        on_gpus += [Share(*place, (cores + number) // gpus, 1) for number in range(gpus)]
        on_busy_gpus += [Share(*place, min(cores, 1), 1) for _ in range(int(total.get("GPU", 0)))]
        if cores:
            on_cpus.append(Share(*place, cores, 0))
        elif total.get("CPU", 0) >= 1:
            on_busy_cpus.append(Share(*place, 1, 0))
    if device != "cpu" and not settings.chain.is_on_points:
        if on_gpus or (device != "auto" and on_busy_gpus):
            return on_gpus or on_busy_gpus
        if device != "auto":
            raise PixmillError(
                "the Ray cluster has no GPU; see `pixmill doctor` on its nodes, or use --device cpu"
            )
    if not on_cpus and not on_busy_cpus:
        raise PixmillError("the Ray cluster has no node with cores to work on; see `ray status`")
    return on_cpus or on_busy_cpus


def _describe(actors: list[Actor]) -> Choice:
    devices = [actor.device for actor in actors if actor.device]
    kinds = Counter(device.gpu.name if device.gpu else device.describe() for device in devices)
    workers, nodes = sum(actor.workers for actor in actors), len({actor.share.node for actor in actors})
    where = f"{workers} worker{'' if workers == 1 else 's'} on {nodes} node{'' if nodes == 1 else 's'}"
    words = f"{', '.join(f'{count} x {kind}' for kind, count in kinds.items())}; {where}"
    return ClusterChoice(next((device.gpu for device in devices if device.gpu), None), words)
