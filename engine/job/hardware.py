"""The device and the workers of a run. Both take long to start, so they start while other work goes on."""

from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Self

from ..codecs.formats import JPG, format_of
from ..devices.choice import Device, choose_device
from ..devices.gpu.requests import Service
from ..errors import PixmillError
from ..job.places import Landmarks
from ..settings import Settings
from .workers import Worker, usable_cores


class Hardware:
    def __init__(self, settings: Settings, cores: int | None = None) -> None:
        self._settings, self._cores = settings, cores or usable_cores()
        self.lanes = settings.options.workers or self._cores
        self.workers: list[Worker] = []
        self._opening: Future[tuple[Device, Service | None]] | None = None
        self._jpeg_ahead = Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.kill()
        for worker in self.workers:
            worker.close()

    def start(self, workers: int) -> None:
        if not self._opening:
            background = ThreadPoolExecutor(1)
            self._opening = background.submit(self._open)
            background.shutdown(wait=False)
        while len(self.workers) < min(workers, self.lanes):
            self.workers.append(Worker())

    def wait(self, landmarks: Landmarks) -> Device:
        landmarks.check()
        if JPG in map(format_of, landmarks.inputs):
            self._jpeg_ahead.set()
        assert self._opening
        device, service = self._opening.result()
        if service and self._jpeg_ahead.is_set():
            service.expect_jpeg()
        for worker in self.workers:
            worker.service, worker.threads = service, max(self._cores // len(self.workers), 1)
        return device

    def _open(self) -> tuple[Device, Service | None]:
        options = self._settings.options
        if self._settings.chain.is_on_points:
            return Device(None, "point files are too small for a GPU to help"), None
        device = choose_device(options.device)
        if not device.gpu:
            return device, None
        try:
            from ..devices.gpu.service import GpuService

            return device, GpuService(device.gpu, not options.exact, self._jpeg_ahead)
        except Exception as error:
            cause = f"{device} does not start: {error}"
            if options.device.lower() == "auto":
                return Device(None, cause), None
            raise PixmillError(f"{cause}; see `pixmill doctor`, or use --device cpu") from None
