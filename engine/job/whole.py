"""Outputs that belong to no one input: a pack, a COCO file, a data.yaml."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..errors import PixmillError
from ..parts import Part
from ..storage.destination import Output, not_ours
from .messages import Setup
from .record import Entry, Record

_SCRATCH = ".pixmill-scratch"


class Abandoned(Exception):
    """Unwinds drafts that are not to appear."""


class WholeFiles:
    """Files that appear together. In the record, `./what` stands for their input, which no file can be."""

    def __init__(self, what: str, setup: Setup, record: Record) -> None:
        self.key, self._destination, self._record = f"./{what}", setup.destination, record
        self.is_ours = Part.parse(setup.settings.options.shard).holds(self.key)
        """Whether they are this shard's to write."""
        self.stamp = 0
        self.outputs: list[Output] = []

    def check(self, names: Iterable[str]) -> None:
        """Refuse before the work what would be refused after it."""
        for name in names:
            if (status := self._destination.status(name)) and self._destination.is_guarded(status):
                raise PixmillError(not_ours(name))

    def are_current(self, fingerprint: str) -> bool:
        entry = self._record.entries.get(self.key)
        return bool(entry and entry.fingerprint == fingerprint and all(map(self._is_there, entry.outputs)))

    def _is_there(self, output: Output) -> bool:
        status = self._destination.status(output.name)
        return self._record.is_intact(output) or bool(
            status and self._destination.is_copy(status, output.size)
        )

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """A local path to fill: a draft that never appears, and like any draft is cleared after a kill."""
        stamp = self._record.declare({self.key: [_SCRATCH]})
        with suppress(Abandoned), self._destination.file(_SCRATCH, stamp, []) as path:
            yield path
            raise Abandoned

    @contextmanager
    def writing(self, names: list[str], fingerprint: str) -> Iterator[Callable[[str], str]]:
        """`draft(name)` is a local path to fill. If the block ends well all appear, the first draft last."""
        self.stamp, self.outputs = self._record.declare({self.key: names}), []
        with ExitStack() as drafts:
            yield lambda name: drafts.enter_context(self._destination.file(name, self.stamp, self.outputs))
        self._record.add(self.stamp, [Entry(self.key, 0, 0, fingerprint, self.outputs)])
