"""Outputs that belong to no one input: a pack, a COCO file, a data.yaml."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..options import Options
from ..record.entries import WHOLE, Entry
from ..record.record import Record
from ..record.soundness import confirm, look_at
from ..storage.destination import Change
from .migration import is_first_version


class WholeFiles:
    """Files that appear together. In the record, `key` stands for their input."""

    def __init__(self, what: str, record: Record, options: Options, mode: int) -> None:
        self.key, self._record, self._options, self._mode = WHOLE + what, record, options, mode
        self.is_ours = options.part.holds(self.key)
        """Whether they are this part's to write."""

    @property
    def entry(self) -> Entry | None:
        return self._record.entries.get(self.key)

    @property
    def exist(self) -> bool:
        entry, destination = self.entry, self._record.destination
        return bool(entry and all(destination.status(each.name) for each in entry.outputs))

    def are_current(self, fingerprint: str, first_version: Callable[[], str] = str) -> bool:
        if not (entry := self.entry):
            return False
        verdict = look_at(self._record.destination, entry)
        expected = first_version() if is_first_version(entry.fingerprint) else fingerprint
        if verdict == "unsound" or entry.fingerprint != expected:
            return False
        if verdict == "sound" and entry.mode == self._mode:
            return True
        return bool(confirm(self._record, [entry._replace(mode=self._mode)], not self._options.dry_run))

    @contextmanager
    def writing(self, fingerprint: str) -> Iterator[Change]:
        """If the block ends well, its files take the place of the earlier ones."""
        self._record.begin()
        change = self._record.destination.change(self._mode)
        try:
            yield change
            change.commit()
            outputs = change.outputs()
        except BaseException:
            change.discard()
            raise
        self._record.add([Entry(self.key, 0, 0, fingerprint, outputs, self._mode)])
