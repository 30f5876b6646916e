"""What `run` shows while it works."""

import sys
import time
from contextlib import nullcontext
from typing import Any

from ..engine.job.summary import Failure, Observer
from .terminal import count, printable, say

SECONDS_BETWEEN_LINES = 10


class QuietProgress(Observer):
    """Failures alone."""

    def failed(self, failure: Failure) -> None:
        self._say(f"{failure.source}: {failure.error}")

    def close(self) -> None:
        """Leave the terminal ready for the summary."""

    def _say(self, text: str) -> None:
        say(text)


class Progress(QuietProgress):
    """A bar on a terminal, and elsewhere a plain line now and then."""

    def __init__(self, lists_plans: bool) -> None:
        self._lists_plans = lists_plans
        self._bar: Any = None
        self._device = ""
        self._done = self._total = 0
        self._last_line = time.monotonic()

    def started(self, device: str, inputs: int, purpose: str) -> None:
        where = "" if device == self._device else f" on {device}"
        say(f"{count(inputs, 'input')} to {purpose}{where}")
        self._device = device
        self.close()
        self._done, self._total = 0, inputs
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=inputs, unit=" frames", dynamic_ncols=True, leave=False, smoothing=0.05)

    def advanced(self, frames: int, more: int) -> None:
        self._done += frames
        self._total = max(self._total + more, self._done)
        if self._bar is not None:
            self._bar.total = self._total
            self._bar.update(frames)
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say(f"{self._done:,} of {count(self._total, 'frame')} ({self._done * 100 // self._total}%)")

    def warned(self, message: str) -> None:
        self._say(f"warning: {message}")

    def measured(self, step: str) -> None:
        self._say(f"mean=auto is {step}; give other sets, such as one for validation, this same step")

    def planned(self, source: str, outputs: list[str]) -> None:
        if self._lists_plans:
            print(printable(f"{source} -> {', '.join(outputs)}"))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None

    def _say(self, text: str) -> None:
        with nullcontext() if self._bar is None else self._bar.external_write_mode(sys.stderr):
            say(text)
