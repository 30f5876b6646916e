"""Whether recorded outputs are still as they were written. Their bytes are read only where there is doubt."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

from ..sources.base import ANYONE
from ..storage.destination import NO_CRC, Destination, Output
from .entries import UNKNOWN_BOOT, Entry, this_boot
from .record import Record

_ENTRIES_A_THREAD = 64


def look_at(destination: Destination, entry: Entry) -> Literal["sound", "doubtful", "unsound"]:
    """A file is in doubt if it has been touched since, or if the machine has stopped since."""
    verdict: Literal["sound", "doubtful", "unsound"] = "sound"
    at, boot = entry.proof
    if boot and not _is_this_life(boot):
        verdict = "doubtful"
    for name, size, mtime, _ in entry.outputs:
        status = destination.status(name)
        if not status or status.st_size != size:
            verdict = "unsound"
            if status and status.st_size and status.st_mtime_ns == mtime:
                destination.resized.add(name)
        elif (status.st_mtime_ns != mtime or status.st_ctime_ns > at) and verdict == "sound":
            verdict = "doubtful"
    return verdict


def confirm(record: Record, entries: list[Entry], may_write: bool) -> set[str]:
    """The inputs whose outputs hold the right bytes. They are recorded as given, with a new proof."""

    def check(some: list[Entry]) -> list[Entry]:
        return [sound for entry in some if (sound := _confirmed(record.destination, entry))]

    if not entries:
        return set()
    shares = (entries[n : n + _ENTRIES_A_THREAD] for n in range(0, len(entries), _ENTRIES_A_THREAD))
    with ThreadPoolExecutor() as threads:
        sound = [entry for some in threads.map(check, shares) for entry in some]
    if may_write:
        for entry in sound:
            if entry.mode not in (ANYONE, record.entries[entry.source].mode):
                for output in entry.outputs:
                    record.destination.restrict(output.name, entry.mode)
        with suppress(OSError):  # a full disk; they will be read again
            record.add([entry for entry in sound if _is_this_life(entry.proof.boot)])
            record.add([entry for entry in sound if not _is_this_life(entry.proof.boot)], boot="")
    return {entry.source for entry in sound}


def _confirmed(destination: Destination, entry: Entry) -> Entry | None:
    outputs = []
    for output in entry.outputs:
        status = destination.status(output.name)
        if not status or not destination.holds(output):
            return None
        if status.st_mtime_ns != output.mtime:
            if not _may_be_copy(destination, output, status.st_mtime_ns):
                return None
            if output.crc != NO_CRC:
                output = output._replace(mtime=status.st_mtime_ns)
        outputs.append(output)
    return entry._replace(outputs=outputs)


def _may_be_copy(destination: Destination, output: Output, mtime: int) -> bool:
    """One that has lost its time. Without a checksum, a later run's output would pass for it too."""
    mark = destination.mark(output.name, mtime)
    if mark in destination.rivals:
        return False
    return output.crc != NO_CRC or not (destination.overwrite or mark in destination.own)


def _is_this_life(boot: str) -> bool:
    return boot == this_boot() != UNKNOWN_BOOT
