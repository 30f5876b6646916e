"""Outputs that belong to no one input: a pack, a COCO file, a data.yaml."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..options import Options
from ..record.entries import Entry
from ..record.record import Record
from ..record.soundness import confirm, look_at
from ..storage.destination import Change
from .migration import is_first_version


class WholeFiles:
    """Files that appear together. In the record, `./what` stands for their input, which no file can be."""

    def __init__(self, what: str, record: Record, options: Options, mode: int) -> None:
        self.key, self._record, self._options, self._mode = f"./{what}", record, options, mode
        self.is_ours = options.part.holds(self.key)
        """Whether they are this part's to write."""

    @property
    def entry(self) -> Entry | None:
        return self._record.entries.get(self.key)

    @property
    def exist(self) -> bool:
        return bool(
            self.entry and all(self._record.destination.status(each.name) for each in self.entry.outputs)
        )

    def are_current(self, fingerprint: str, first_version: Callable[[], str] = str) -> bool:
        if not (entry := self.entry):
            return False
        verdict = look_at(self._record.destination, entry)
        if verdict == "unsound" or entry.fingerprint != (
            first_version() if is_first_version(entry.fingerprint) else fingerprint
        ):
            return False
        now = entry._replace(mode=self._mode)
        return (verdict == "sound" and now == entry) or bool(
            confirm(self._record, [now], not self._options.dry_run)
        )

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
