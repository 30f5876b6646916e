"""What the packs share: each is made whole, from all the inputs, and has an index.json."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from ..errors import PixmillError, explain
from ..job.agenda import Agenda
from ..job.ledger import Ledger
from ..job.messages import Setup
from ..job.record import Entry, Record
from ..job.whole import Abandoned, WholeFiles
from ..labels.labelling import Labelling
from ..settings import GPU_DECODED, digest
from ..storage.places import relative

INDEX, VERSION = "index.json", 1
NO_CLASS = -1


class Pack:
    names: ClassVar[list[str]]
    """Files that it is sure to write. A dry run shows the last."""

    def __init__(self, setup: Setup, agenda: Agenda, labelling: Labelling, record: Record) -> None:
        self._setup, self._agenda, self._labelling, self._record = setup, agenda, labelling, record
        self._options = setup.settings.options
        self._whole = WholeFiles("pack", setup, record)
        agenda.wholes.add(self._whole.key)
        agenda.take_all()
        self._check()
        self._classes = sorted({name.partition("/")[0] for name in agenda.names if "/" in name})
        """From all the inputs, so that a failure does not renumber them."""
        self._numbers = {name: number for number, name in enumerate(self._classes)}
        self._legend = {key: value for each in labelling.sets for key, value in each.legend.items()}
        self._fingerprint = digest(
            agenda.whole_fingerprint(), self._options.pack, self._options.seed, self._legend
        )
        self._done: dict[str, Entry] = {}

    def _check(self) -> None:
        _, source, destination = self._setup[:3]
        for index in self._agenda.clips()[:1]:
            raise PixmillError(
                f"{self._agenda.names[index]}: a pack cannot hold videos; "
                "write their frames with --format png, and pack those"
            )
        for name in self.names:
            if relative(destination.path(name), source.root) in self._agenda.names:
                raise PixmillError(f"{name} is an input, which is never replaced; choose another DST")

    def compare(self) -> None:
        """Either every input is unchanged, or all are to do."""
        agenda = self._agenda
        accepted = [self._fingerprint, *[self._fingerprint + GPU_DECODED] * (not self._options.exact)]
        if self._whole.are_current(self._fingerprint):
            entries = [entry for name in agenda.sources() if (entry := self._record.entries.get(name))]
            if sum(entry.fingerprint in accepted for entry in entries) == len(agenda.todo):
                agenda.unchanged, agenda.todo = entries, []
                return
        self._whole.check(self.names)

    def planned(self) -> Iterator[tuple[str, list[str]]]:
        return ((source, self.names[-1:]) for source in self._agenda.sources())

    @contextmanager
    def filling(self, ledger: Ledger) -> Iterator[None]:
        """The pack appears at the end of the block, unless the run has stopped."""
        if not self._agenda.todo:
            yield
            return
        ledger.collector = self
        earlier = self._record.entries.get(self._whole.key)
        with suppress(Abandoned), self._drafting() as finish:
            yield
            if ledger.refusal:
                raise ledger.refusal
            if ledger.summary.stopped or not self._done:
                raise Abandoned
            try:
                finish()
            except OSError as error:
                ledger.stop(f"the pack cannot be written: {explain(error)}")
                raise Abandoned from None
        if self._done and not ledger.summary.stopped:
            ledger.done(self._whole.stamp, self._entries())
            # A shard that is left over from a larger pack would be read as part of this one.
            for output in filter(self._record.is_intact, earlier.outputs if earlier else ()):
                if all(output.name != each.name for each in self._whole.outputs):
                    self._setup.destination.remove(output.name)

    def collect(self, handed_in: list[Entry], findings: Any) -> None:
        self._done.update((entry.source, entry) for entry in handed_in)

    def _drafting(self) -> AbstractContextManager[Callable[[], None]]:
        """Gives the agenda a sink, and yields what makes the pack of the inputs in `_done`."""
        raise NotImplementedError

    def _holders(self, source: str) -> list[str]:
        """The files that hold an input's results."""
        return self.names[-1:]

    def _entries(self) -> list[Entry]:
        outputs = {output.name: output for output in self._whole.outputs}
        marked = self._fingerprint, self._fingerprint + GPU_DECODED
        return [
            Entry(
                source,
                size,
                mtime,
                marked[was.endswith(GPU_DECODED)],
                [*map(outputs.__getitem__, self._holders(source))],
            )
            for source, size, mtime, was, _ in self._done.values()
        ]

    def _class_of(self, source: str) -> int:
        folder, slash, _ = source.partition("/")
        return self._numbers[folder] if slash else NO_CLASS

    def _write_index(self, path: str, **contents: object) -> None:
        steps = list(map(str, self._setup.settings.chain.steps))
        index = {"pixmill": VERSION, "steps": steps, "classes": self._classes, **self._legend, **contents}
        Path(path).write_text(json.dumps(index) + "\n")
