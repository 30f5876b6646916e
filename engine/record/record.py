"""What has been done into DST, by whichever run and from whichever SRC. docs/safety.md has the format."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from operator import attrgetter
from typing import Self, TypeAlias

from ..errors import PixmillError
from ..parts import Part
from ..storage.destination import Destination, Output
from .entries import Entry, Home, Proof, Section, read_sections, this_boot
from .journal import open_journal

_ROWS_A_LINE = 1000

IsOurs: TypeAlias = Callable[[Home | None, Iterator[Entry]], bool]
"""Whether the SRC that these entries were made from is this run's."""


class Record:
    """The entries of one part's inputs. Used as a context, it holds the lock and may be written."""

    def __init__(self, destination: Destination, part: Part, home: Home) -> None:
        self.destination, self.journal = destination, open_journal(destination, part)
        self._part, self._home = part, home
        self.entries: dict[str, Entry] = {}
        self.former: list[Entry] = []
        """Entries whose outputs may still exist, though no input counts on them."""
        self.foreign: list[Section] = []
        """What was made from other SRCs."""
        self._stamps: set[int] = set()
        self._unfinished: dict[int, Section] = {}
        self._dead_rows, self._has_moved, self._is_new = 0, False, False

    def __enter__(self) -> Self:
        self.journal.__enter__()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if isinstance(error, type) and issubclass(error, PixmillError):
                self._abandon()
            elif self.journal.is_scattered and not error:
                self.compact()
        finally:
            self.journal.__exit__(error)

    def load(self, is_ours: IsOurs) -> None:
        """Also tells the destination whose its files are."""
        sections = list(read_sections(self.journal.lines(), self._part))
        by_home = defaultdict(list)
        for section in sections:
            by_home[section.home].append(section.done)
        ours = {home for home, done in by_home.items() if is_ours(home, (e for each in done for e in each))}
        self._has_moved, self._is_new = bool(ours - {self._home}), not sections
        for section in sections:
            self._take_in(section, section.home in ours)
        for stamp in (stamp for section in sections for stamp in section.ended):
            self._unfinished.pop(stamp, None)

    def _take_in(self, section: Section, is_ours: bool) -> None:
        mark = self.destination.mark
        marks = {mark(each[0], each[2]) for entry in section.done + section.former for each in entry.outputs}
        marks.update(mark("", stamp) for stamp in section.stamps)
        if section.begun:
            self._unfinished[section.begun] = section
        if is_ours:
            self.destination.own |= marks
            self._stamps.update(section.stamps)
            self.former += section.former
            self._keep(section.done)
        else:
            path = section.home.path if section.home else "which an earlier pixmill did not record"
            self.destination.rivals.update(dict.fromkeys(marks, path))
            self.foreign.append(section)

    def tidy(self) -> None:
        """Clear what killed runs left, and compact the record if much of it no longer counts."""
        if dead := {stamp: run for stamp, run in self._unfinished.items() if run.part.overlaps(self._part)}:
            # A run of a wider part also wrote for inputs that are not known here.
            settled = {stamp for stamp, run in dead.items() if self._part.covers(run.part)}
            found = self.destination.sweep(dead, self._known(), ())
            self._close(settled, [each for each in found if each.mtime in settled & self._stamps])
        if self._has_moved or 2 * self._dead_rows > len(self.entries):
            self.compact()

    def begin(self) -> None:
        """Outputs may now be written. Their stamp is on the disk before they are."""
        if not self.destination.stamp:
            stamp = self.destination.stamp = self.journal.stamp()
            self.destination.own.add(self.destination.mark("", stamp))
            self._stamps.add(stamp)
            run = self._unfinished[stamp] = Section(self._home, stamps=[stamp], begun=stamp, part=self._part)
            self.journal.append(run.line(), is_urgent=True)

    def end(self, has_lost_work: bool, starts: tuple[str, ...]) -> None:
        """`starts` are how the outputs' names begin of the inputs that were not finished."""
        self.journal.flush()
        if (stamp := self.destination.stamp) in self._unfinished:
            self._close(
                {stamp}, self.destination.sweep({stamp}, self._known(), starts) if has_lost_work else []
            )
        self.journal.flush()
        self.destination.refresh()

    def _close(self, stamps: set[int], unrecorded: list[Output]) -> None:
        if unrecorded:
            self.retire(unrecorded)
        self.journal.append(Section(self._home, ended=sorted(stamps)).line())
        for stamp in stamps:
            del self._unfinished[stamp]

    def add(self, entries: list[Entry], boot: str | None = None) -> None:
        """Their outputs are sound as of now. Unless `boot` is empty, they may not have reached the disk."""
        if entries:
            unsynced = this_boot() if self.journal.has_stamps else ""
            proof = Proof(time.time_ns(), unsynced if boot is None else boot)
            entries = [Entry(*entry[:-1], proof) for entry in entries]
            self._keep(entries)
            self.journal.append(Section(self._home, done=entries).line())

    def retire(self, outputs: list[Output], source: str = "") -> None:
        """Keep track of files that belong to no input, for --prune."""
        self.former.append(entry := Entry(source, 0, 0, "", outputs))
        self.journal.append(Section(self._home, former=[entry]).line())

    def _keep(self, entries: list[Entry]) -> None:
        for entry in entries:
            if other := self.entries.get(entry.source):
                self._dead_rows += 1
                if self.journal.has_stamps and other.proof.at > entry.proof.at:
                    entry, other = other, entry
                if {output.name for output in other.outputs} - {output.name for output in entry.outputs}:
                    self.former.append(other)
            self.entries[entry.source] = entry

    def _known(self) -> dict[str, int]:
        return {output.name: output.mtime for entry in self.entries.values() for output in entry.outputs}

    def compact(self) -> None:
        """Rewrite this part's lines with what still counts."""

        def intact(entries: list[Entry]) -> list[Entry]:
            kept = (entry for entry in entries if any(map(self.destination.is_intact, entry.outputs)))
            return list({tuple(entry.outputs): entry for entry in kept}.values())

        self.former = intact(self.former)
        sections = [
            *(
                each._replace(done=intact(each.done), former=intact(each.former), begun=0, ended=[])
                for each in self.foreign
            ),
            Section(self._home, stamps=sorted(self._stamps)),
            *(
                run._replace(home=self._home) if stamp in self._stamps else run
                for stamp, run in self._unfinished.items()
            ),
            *(Section(self._home, former=rows) for rows in _in_lines(self.former)),
            *(Section(self._home, done=rows) for rows in _in_lines(list(self.entries.values()))),
        ]
        with suppress(OSError):  # a full disk, most likely; the long record serves as well
            self.journal.rewrite(each.line() for each in sections if each.done or each.former or each.stamps)
            self._dead_rows, self._has_moved = 0, False

    def _abandon(self) -> None:
        """After a refusal. If nothing was ever made but the job's own hidden files, leave nothing."""
        outputs = [each.name for entry in (*self.entries.values(), *self.former) for each in entry.outputs]
        if self._is_new and all(name.startswith(".pixmill") for name in outputs):
            with suppress(OSError):
                for name in outputs:
                    self.destination.remove(name)
                self.journal.rewrite(())


def _in_lines(entries: list[Entry]) -> Iterator[list[Entry]]:
    """A line's rows share their proof."""
    for _, alike in groupby(sorted(entries, key=attrgetter("proof")), attrgetter("proof")):
        while rows := list(islice(alike, _ROWS_A_LINE)):
            yield rows
