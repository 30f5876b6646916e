"""What a run makes as a whole: a tree, with the files that describe its labels, or a pack."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import numpy as np

from ..codecs.picture import ReadOptions
from ..codecs.stills import read_picture
from ..errors import explain
from ..labels.base import Outputs
from ..labels.labelling import Labelling
from ..parts import Part
from ..samples import Samples, sample_seeds
from ..settings import digest
from .agenda import Agenda
from .ledger import Ledger
from .messages import Setup
from .record import Record
from .whole import WholeFiles


class Bundle(Protocol):
    """Making one raises PixmillError if it cannot hold the inputs."""

    def compare(self) -> None:
        """Sort the agenda's inputs, once the record is loaded."""

    def planned(self) -> Iterator[tuple[str, list[str]]]:
        """Each input to do, and where it would go."""

    def filling(self, ledger: Ledger) -> AbstractContextManager[None]:
        """Around the workers' work."""


def open_bundle(setup: Setup, agenda: Agenda, labelling: Labelling, record: Record) -> Bundle:
    match setup.settings.options.pack:
        case "npy":
            from ..packs.npy import ArrayPack

            return ArrayPack(setup, agenda, labelling, record)
        case "tar":
            from ..packs.tar import ShardPack

            return ShardPack(setup, agenda, labelling, record)
    return Tree(setup, agenda, labelling, record)


class Tree:
    def __init__(self, setup: Setup, agenda: Agenda, labelling: Labelling, record: Record) -> None:
        self._setup, self._agenda, self._labelling, self._record = setup, agenda, labelling, record
        self._options = setup.settings.options
        self._whole = WholeFiles("labels", setup, record)
        self._has_files = bool(labelling.files) and self._whole.is_ours
        if self._has_files:
            agenda.wholes.add(self._whole.key)
            self._work = digest(agenda.whole_fingerprint(), *(each.version for each in labelling.sets))

    def compare(self) -> None:
        agenda = self._agenda
        agenda.compare(self._record, Part.parse(self._options.shard))
        if self._has_files and not self._whole.are_current(self._fingerprint(self._recorded())):
            self._whole.check(self._labelling.files)

    def planned(self) -> Iterator[tuple[str, list[str]]]:
        return self._agenda.planned()

    @contextmanager
    def filling(self, ledger: Ledger) -> Iterator[None]:
        yield
        if not self._has_files or ledger.summary.stopped:
            return
        unchanged = self._recorded()
        fingerprint = self._fingerprint(unchanged | ledger.pieces.keys())
        if self._whole.are_current(fingerprint):
            return

        def pieces(source: str) -> list[bytes]:
            return self._moved_again(source) if source in unchanged else ledger.pieces.get(source, [])

        agenda, copies = self._agenda, self._options.copies
        planned = {name: agenda.outputs(index)[:copies] for index, name in enumerate(agenda.names)}
        try:
            with self._whole.writing(self._labelling.files, fingerprint) as draft:
                for name in self._labelling.files:
                    self._labelling.write(name, draft(name), Outputs(planned, pieces))
        except OSError as error:
            ledger.stop(f"{self._labelling.files[0]} cannot be written: {explain(error)}")

    def _moved_again(self, name: str) -> list[bytes]:
        """The pieces of a COCO file that a worker handed in when an earlier run did this input."""
        settings, source, pieces = self._setup.settings, self._setup.source, []
        label: Any = self._labelling.tickets(name)[0].load(source)
        if not (size := label.stated_size):
            size = read_picture(source.read(name), ReadOptions()).pixels.shape[2:0:-1]
        channels, sizes = max(settings.chain.channel_counts, default=1), [1, *size[::-1]]
        for copy in range(self._options.copies):
            seeds = sample_seeds(self._options.seed, [name], copy)
            samples = Samples(
                np.array([sizes]), channels, "volume" if self._options.volume else "image", seeds
            )
            (motion,) = settings.chain.lower(samples).motions([sizes])
            pieces.append(label.moved(motion._replace(copy=copy), Counter()).encoded())
        return pieces

    def _recorded(self) -> set[str]:
        return {entry.source for entry in self._agenda.unchanged}

    def _fingerprint(self, done: set[str]) -> str:
        """Only a COCO file leaves out the inputs that have failed."""
        return digest(self._work, sorted(done) if self._labelling.has_pieces else None)
