"""How long a store's requests are waited for: through a passing outage, but not after Ctrl-C.

The libraries count attempts, not seconds, and spend as many on a mistyped address as on a busy server.
"""

import errno
import math
import random
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

from .daemons import DaemonPool

T = TypeVar("T")

OUTAGE_SECONDS = 45.0
PARTING_SECONDS = 3.0
_FIRST_PAUSE, _LONGEST_PAUSE, _POLL_SECONDS = 0.2, 4.0, 0.2
_MOST_REQUESTS = 64
_BUSY = (408, 429, 500, 502, 503, 504)
_DROPPED = re.compile("Disconnected|Reset|BrokenPipe|Payload|IncompleteRead|RemoteProtocol|ResponseParser")
"""In the names of the HTTP clients' exceptions, which share no base class."""


class Patience:
    def __init__(self) -> None:
        self._threads = DaemonPool(_MOST_REQUESTS)
        self._has_answered = False
        self._failing_since = self._deadline = math.inf

    def hurry(self) -> None:
        self._deadline = min(self._deadline, time.monotonic() + PARTING_SECONDS)

    def call(self, request: Callable[[], T]) -> T:
        """The request runs in another thread, so that this one can stop waiting for it."""
        try:
            if time.monotonic() < self._deadline:
                future: Future[T] = self._threads.submit(self._retried, request)
                while time.monotonic() < self._deadline:
                    if wait([future], _POLL_SECONDS).done:
                        return future.result()
        except KeyboardInterrupt:
            self.hurry()
            raise
        raise TimeoutError(errno.ETIMEDOUT, "the server does not answer")

    def _retried(self, request: Callable[[], T]) -> T:
        """An outage is timed from its start, so that a long one is not waited out again for every file."""
        pause, since = _FIRST_PAUSE, math.inf
        while True:
            try:
                answer = request()
            except Exception as error:
                if not any(map(self._may_pass, _causes(error))):
                    raise
                self._failing_since = min(self._failing_since, time.monotonic())
                since = min(since, self._failing_since)
                time_left = min(since + OUTAGE_SECONDS, self._deadline) - time.monotonic()
                if time_left <= 0:
                    raise
                time.sleep(min(pause * random.uniform(0.5, 1), time_left))
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                self._has_answered, self._failing_since = True, math.inf
                return answer

    def _may_pass(self, error: BaseException) -> bool:
        """A server that has never answered is more likely mistyped than restarting."""
        if http_status(error) in _BUSY or _DROPPED.search(type(error).__name__):
            return True
        return self._has_answered and isinstance(error, ConnectionError | TimeoutError)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that the libraries have wrapped in it."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def http_status(error: BaseException) -> object:
    match error:
        case object(response={"ResponseMetadata": {"HTTPStatusCode": status}}):  # botocore
            return status
        case object(response=object(status_code=status)):  # requests, httpx, Azure
            return status
    return getattr(error, "status", None) or getattr(error, "code", None)  # aiohttp; gcsfs
