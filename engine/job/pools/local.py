"""One machine's device and workers. Both take long to start, so they start while other work goes on."""

from abc import abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ...devices.base import Abilities
from ...devices.choice import Choice, choose_device, cpu_for_little_work
from ...devices.gpu.arena import Arena
from ...devices.gpu.requests import Request, Service
from ...errors import PixmillError
from ...machine import Budget, usable_cores
from ...process.context import Progress, Reserve
from ...settings import Settings
from ..saving import START_SECONDS
from .base import Advance, Landmarks, Pool, Setup, Task, Worker


class LocalWorker(Worker):
    """The thread that waits for its task also serves it: with the GPU, and with the memory budget."""

    def __init__(self, budget: Budget, arena: Arena | None = None) -> None:
        self.service: Service | None = None
        self.threads = 1
        self._budget, self._arena = budget, arena or Arena()
        self._setup: Setup | None = None
        self._abilities: Abilities | None = None

    def set_up(self, setup: Setup) -> None:
        abilities = self.service.abilities if self.service else None
        if setup is not self._setup or abilities != self._abilities:
            self._open(setup._replace(gpu=abilities, threads=self.threads))
            self._setup, self._abilities = setup, abilities

    def do(self, task: Task, advance: Advance, deaths: int = 0) -> Any:
        self._advance = advance
        try:
            return self._run(task)
        finally:
            self._budget.reserve(self, 0)

    def ask(self, message: object) -> Any:
        match message:
            case Request() if self.service:
                return self.service.serve(message, self._arena)
            case Reserve(size):
                return self._budget.reserve(self, size)
        raise TypeError(f"a worker asks for {message}")

    def tell(self, message: object) -> None:
        assert isinstance(message, Progress)
        self._advance(*message)

    def close(self) -> None:
        self._arena.close()

    @abstractmethod
    def _open(self, setup: Setup) -> None: ...

    @abstractmethod
    def _run(self, task: Task) -> Any: ...


class LocalPool(Pool):
    worker_type: type[LocalWorker]

    def __init__(self, settings: Settings, cores: int | None = None) -> None:
        self._settings, self._cores = settings, cores or usable_cores()
        self._workers: list[LocalWorker] = []
        self._opening: Future[tuple[Choice, Service | None]] | None = None
        self._budget = Budget()

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.kill()
        for worker in self._workers:
            worker.close()

    @property
    def size(self) -> int:
        return self._settings.options.workers or self._cores

    @property
    def workers(self) -> list[LocalWorker]:
        return self._workers

    def start(self, workers: int) -> None:
        if self._settings.options.device.lower() != "auto":
            self._begin_to_open()
        while len(self._workers) < min(workers, self.size):
            self._workers.append(self.worker_type(self._budget))

    def expect(self, saving: float) -> None:
        if saving / min(len(self._workers), self._cores) > START_SECONDS:
            self._begin_to_open()

    def wait(self, landmarks: Landmarks | None) -> Choice:
        if landmarks:
            landmarks.check()
        for worker in self._workers:
            worker.threads = max(self._cores // len(self._workers), 1)
        if not self._opening:
            return cpu_for_little_work()
        choice, service = self._opening.result()
        self._hand_out(service)
        return choice

    def _begin_to_open(self) -> None:
        if not self._opening:
            background = ThreadPoolExecutor(1)
            self._opening = background.submit(self._open_device)
            background.shutdown(wait=False)

    def _hand_out(self, service: Service | None) -> None:
        """Each worker takes it up with its next task."""
        for worker in self._workers:
            worker.service = service

    def _open_device(self) -> tuple[Choice, Service | None]:
        options = self._settings.options
        if self._settings.chain.is_on_points:
            return Choice(None, "point files are too small for a GPU to help"), None
        choice = choose_device(options.device)
        if not choice.gpu:
            return choice, None
        try:
            from ...devices.gpu.service import GpuService

            service = GpuService(choice.gpu)
        except Exception as error:
            cause = f"{choice} does not start: {error}"
            if options.device.lower() == "auto":
                return Choice(None, cause), None
            raise PixmillError(f"{cause}; see `pixmill doctor`, or use --device cpu") from None
        self._hand_out(service)
        return choice, service
