"""The main program of a worker process. Its parent talks to it in pickles."""

import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from ..codecs.formats import Format
from ..devices.gpu.arena import Arena
from ..process import loop  # noqa: F401  # nearly always needed, and the parent is still busy
from ..process.reading import warm_up
from ..sinks import tree  # noqa: F401
from ..storage import scratch
from .pools.base import Setup

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""Loading Numba makes so many that the default of 700 slows it."""


class Pipes:
    def __init__(self) -> None:
        self._outgoing = os.fdopen(os.dup(1), "wb")
        self._sending = threading.Lock()
        self._inbox = SimpleQueue[Any]()
        threading.Thread(target=self._listen, args=[os.fdopen(os.dup(0), "rb")], daemon=True).start()
        _silence(0, 1)

    def _listen(self, incoming: IO[bytes]) -> None:
        """The pipe closes when the parent dies, and that ends the worker whatever it is doing."""
        try:
            while True:
                self._inbox.put(pickle.load(incoming))
        except (EOFError, pickle.UnpicklingError):
            pass
        except Exception as error:
            print(f"a worker cannot read its instructions: {error}", file=sys.stderr)
        scratch.clear_scratch(os.getenv(scratch.VARIABLE))
        os._exit(0)

    def receive(self) -> Any:
        return self._inbox.get()

    def send(self, kind: str, message: object) -> None:
        with self._sending, suppress(BrokenPipeError):
            self._outgoing.write(pickle.dumps((kind, message), pickle.HIGHEST_PROTOCOL))
            self._outgoing.flush()

    def tell(self, message: object) -> None:
        self.send("tell", message)

    def ask(self, message: object) -> Any:
        self.send("ask", message)
        return self.receive()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.modules["scipy"] = None  # type: ignore[assignment]  # Numba would spend its start-up loading it
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    parent, arena = Pipes(), Arena(int(sys.argv[1]))
    while True:
        message = parent.receive()
        if isinstance(message, Setup):
            context = message.open(parent, arena)
            _silence(2)  # codecs print about bad files, which the run reports by name
            parent.send("result", None)
        elif isinstance(message, Format):
            warm_up(message)
        else:
            parent.send("result", message.run(context))
            gc.collect(1)  # a few objects in a cycle, as tifffile leaves them, can hold a whole file


def _silence(*descriptors: int) -> None:
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in descriptors:
            os.dup2(nowhere.fileno(), descriptor)


if __name__ == "__main__":
    main()
