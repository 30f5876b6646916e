"""Which device does the work, and why."""

import re
from dataclasses import dataclass
from threading import Thread

from ...kernels.cuda.probe import Gpu, NoGpu, OldDriver, check_installation, find_gpus
from ..errors import PixmillError, unknown


@dataclass(frozen=True)
class Choice:
    gpu: Gpu | None
    reason: str = ""
    """Why `auto` took the CPU."""
    is_for_old_driver: bool = False

    def __str__(self) -> str:
        return f"gpu:{self.gpu.index}" if self.gpu else "cpu"

    def describe(self) -> str:
        detail = self.gpu.name if self.gpu else self.reason
        return f"{self} ({detail})" if detail else str(self)


def wake_driver() -> None:
    """It takes a tenth of a second to start, which can pass while Python imports the engine."""
    Thread(target=choose_device, args=["auto"]).start()


def cpu_for_little_work() -> Choice:
    """What `auto` takes where no GPU would pay. One that could not be used anyway is named."""
    try:
        check_installation()
    except NoGpu as cause:
        return Choice(None, str(cause))
    return Choice(None, "a GPU would save less time than it takes to start")


def choose_device(name: str) -> Choice:
    """`auto`, `cpu`, `gpu` or `gpu:N`. Only `auto` may settle for the CPU. No GPU is started."""
    spelled = re.fullmatch(r"auto|cpu|(?:gpu|cuda)(?::([0-9]{1,4}))?", name.lower())
    if not spelled:
        raise unknown("device", name, ["auto", "cpu", "gpu", "gpu:N"])
    if spelled[0] == "cpu":
        return Choice(None)
    try:
        gpus = find_gpus()
    except NoGpu as cause:
        if spelled[0] == "auto":
            return Choice(None, str(cause), isinstance(cause, OldDriver))
        raise PixmillError(f"no usable GPU: {cause}; or use --device cpu") from None
    index = int(spelled[1] or 0)
    if index >= len(gpus):
        raise PixmillError(
            f"there is no gpu:{index}; choose from {', '.join(f'gpu:{gpu.index}' for gpu in gpus)}"
        )
    return Choice(gpus[index])
