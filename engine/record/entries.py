"""The rows and lines of the record, to and from JSON. Lines of version 1 are read into the same shapes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

from ..parts import Part
from ..sources.base import ANYONE
from ..storage.destination import Output
from .journal import VERSION, Line

UNKNOWN_BOOT = "?"
WHOLE = "./"
"""Begins what stands for the input of files that belong to no one input, such as a pack."""
_DAMAGE = (ValueError, TypeError, AttributeError, OverflowError, LookupError)
"""What a line of the wrong shape raises. It is skipped, and its inputs are done again."""


class Home(NamedTuple):
    """Where a SRC lay: its real path or URL, the way to it from DST, and its device and inode."""

    path: str
    relative: str = ""
    device: int = 0
    inode: int = 0


class Proof(NamedTuple):
    """When outputs were last known to be sound, and in which life of the machine; none once on disk."""

    at: int = 0
    boot: str = ""


class Entry(NamedTuple):
    """An input as it was, how it was processed, and what came of it."""

    source: str
    size: int
    mtime: int
    fingerprint: str
    outputs: Sequence[Output]
    mode: int = ANYONE
    reason: str = ""
    """Why it was dropped."""
    proof: Proof = Proof()


class Section(NamedTuple):
    """One line. Version 1 did not record the home."""

    home: Home | None
    done: list[Entry] = []  # noqa: RUF012
    former: list[Entry] = []  # noqa: RUF012
    stamps: Sequence[int] = ()
    begun: int = 0
    part: Part = Part()
    """Of the run that has begun."""
    ended: Sequence[int] = ()

    def line(self) -> Line:
        line: Line = {"pixmill": VERSION, "src": self.home}
        if self.done:
            line["proof"] = self.done[0].proof
        if self.begun:
            line |= {"begun": self.begun, "part": self.part}
        lists = {
            "stamps": self.stamps,
            "ended": self.ended,
            "done": _rows(self.done),
            "former": _rows(self.former),
        }
        return line | {key: values for key, values in lists.items() if values}


def read_sections(lines: Iterable[Line], part: Part) -> Iterator[Section]:
    for line in lines:
        with suppress(*_DAMAGE):
            yield _section(line, part) if line.get("pixmill") == VERSION else _first_version(line, part)


def _section(line: Line, part: Part) -> Section:
    src, (at, boot) = line["src"], line.get("proof", Proof())
    return Section(
        None if src is None else Home(str(src[0]), str(src[1]), *map(int, src[2:])),
        _entries(line.get("done", ()), part, Proof(int(at), str(boot))),
        _entries(line.get("former", ()), part, Proof()),
        list(map(int, line.get("stamps", ()))),
        int(line.get("begun", 0)),
        Part(*map(int, line.get("part", ()))),
        list(map(int, line.get("ended", ()))),
    )


def _first_version(line: Line, part: Part) -> Section:
    """Each chunk had a stamp, which was written before its work and again with its rows."""
    stamps = [int(line["stamp"])] if "stamp" in line else []
    done, former = (_entries(line.get(key, ()), part, Proof()) for key in ("done", "former"))
    if "writing" in line:
        return Section(None, stamps=stamps, begun=stamps[0], part=part)
    proofs = {at: Proof(at, UNKNOWN_BOOT) for at in {entry.outputs[0].mtime for entry in done}}
    done = [Entry(*entry[:-1], proofs[entry.outputs[0].mtime]) for entry in done]
    return Section(None, done, former, ended=stamps)


def _entries(rows: Iterable[Any], part: Part, proof: Proof) -> list[Entry]:
    """Equal texts become one object: there may be millions of rows."""
    entries, is_whole = [], part.parts == 1
    for source, size, mtime, fingerprint, files, *more in rows:
        outputs = [
            Output(_inside(source if name == source else name), int(length), int(time), *crc)
            for name, length, time, *crc in files
        ]
        mode, reason = more or (ANYONE, "")
        if (outputs or reason) and (is_whole or not source or part.holds(source)):
            entries.append(Entry(str(source), size, mtime, intern(fingerprint), outputs, mode, reason, proof))
    return entries


def _rows(entries: list[Entry]) -> list[tuple[Any, ...]]:
    return [entry[:5] if entry.mode == ANYONE and not entry.reason else entry[:7] for entry in entries]


def _inside(name: object) -> str:
    """A record may be damaged, and what it names may be pruned."""
    if not isinstance(name, str) or not name or "\0" in name or "/../" in f"/{name}/":
        raise ValueError(name)
    return name


@cache
def this_boot() -> str:
    """Where the system does not tell, each run takes the last for another life."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return UNKNOWN_BOOT
