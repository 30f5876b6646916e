"""What lives in an actor: one GPU, or one machine's cores, with its workers. The driver's lanes call it."""

import pickle
from queue import SimpleQueue

from ....devices.choice import Device
from ...hardware import Hardware
from ...messages import Chunk, Outcome


class Station:
    """Plans come as plain pickles, since Ray's own would make their arrays read-only."""

    def __init__(self, settings: bytes, cores: int) -> None:
        self._hardware = Hardware(pickle.loads(settings), cores)
        self._hardware.start(workers=1)
        self._progress = [SimpleQueue[tuple[int, int]]() for _ in range(self._hardware.lanes)]

    def open(self, workers: int, landmarks: bytes) -> Device:
        self._hardware.start(workers)
        return self._hardware.wait(pickle.loads(landmarks))

    def set_up(self, lane: int, setup: bytes) -> None:
        self._hardware.workers[lane].set_up(pickle.loads(setup))

    def do(self, lane: int, chunk: Chunk) -> Outcome:
        progress = self._progress[lane] = SimpleQueue()
        return self._hardware.workers[lane].do(chunk, lambda frames, more: progress.put((frames, more)))

    def progress(self, lane: int) -> list[tuple[int, int]]:
        """What the lane's chunk has told since the last call."""
        progress = self._progress[lane]
        return [progress.get() for _ in range(progress.qsize())]

    def restart(self, lane: int) -> None:
        self._hardware.workers[lane].restart()

    def kill(self, lane: int) -> None:
        self._hardware.workers[lane].kill()
        self._hardware.workers[lane].wait()

    def close(self) -> None:
        self._hardware.__exit__()
