"""DST on a disk. A file is made under a hidden name and renamed, so it appears whole or not at all."""

import os
import re
import stat
from collections.abc import Container, Hashable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..errors import PixmillError
from .destination import FRAME_NAME, NO_CRC, Change, Destination, Output, in_the_way_of_frames, not_ours
from .files import blocks, checksum, create, delete, write_all

_TEMPORARY = re.compile(r"\.pixmill-(?:([0-9a-f]+)-)?[0-9a-f]{20}\.tmp(?:\.old)?")
"""Version 1 of the record goes with names that have no stamp."""
_HEAD_BYTES = 4096


class FolderDestination(Destination):
    @property
    def is_empty(self) -> bool:
        with suppress(OSError), os.scandir(self.root) as entries:
            return all(entry.name.startswith(".pixmill") for entry in entries)
        return False

    def check(self, name: str) -> None:
        super().check(name)
        folder = os.path.dirname(self.path(name))
        while not os.path.lexists(folder):
            folder = os.path.dirname(folder)
        if not os.path.isdir(folder):
            raise PixmillError(f"{folder} is in the way of the output {name}; move it")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PixmillError(f"the output {name} cannot be written, as {folder} is closed or read-only")

    def mark(self, name: str, mtime: int) -> Hashable:
        return mtime

    def status(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self.root}/{name}")
        except OSError:
            return None

    def files_at(self, name: str) -> dict[str, os.stat_result]:
        if not (status := self.status(name)):
            return {}
        if not stat.S_ISDIR(status.st_mode):
            return {name: status}
        with os.scandir(self.path(name)) as entries:
            return {f"{name}/{entry.name}": entry.stat(follow_symlinks=False) for entry in entries}

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path(name))

    def read(self, name: str) -> bytes:
        return Path(self.path(name)).read_bytes()

    def holds(self, output: Output) -> bool:
        with suppress(OSError):
            if output.crc != NO_CRC:
                return checksum(blocks(self.path(output.name))) == output.crc
            (head,) = blocks(self.path(output.name), 0, _HEAD_BYTES)
            return not output.size or any(head)
        return False

    def is_blank(self, name: str) -> bool:
        path = self.path(name)
        with suppress(OSError):
            if os.path.isfile(path) and os.path.getsize(path):
                return not any(block.strip(b"\0") for block in blocks(path))
        return False

    def change(self, mode: int) -> Change:
        return _Renames(self, mode)

    def work_folder(self) -> str:
        return self.root

    def sweep(
        self, stamps: Container[int], known: Mapping[str, int], starts: tuple[str, ...]
    ) -> list[Output]:
        found = []
        for name, entry in self._walk(""):
            if temporary := _TEMPORARY.fullmatch(entry.name):
                if not temporary[1] or int(temporary[1], 16) in stamps:
                    delete(entry.path)
            elif known.get(name) not in stamps and not entry.name.startswith(".pixmill"):
                status = self.status(name)
                if status and status.st_mtime_ns in stamps:
                    found.append(Output(name, status.st_size, status.st_mtime_ns))
        return found

    def _walk(self, folder: str) -> Iterator[tuple[str, "os.DirEntry[str]"]]:
        """All but the folders that may hold outputs, which are entered."""
        with suppress(OSError), os.scandir(self.path(folder)) as entries:
            for entry in list(entries):
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                    yield from self._walk(f"{folder}{entry.name}/")
                else:
                    yield folder + entry.name, entry

    def refresh(self) -> None:
        """Nothing is cached."""

    def restrict(self, name: str, mode: int) -> None:
        os.chmod(self.path(name), os.stat(self.path(name)).st_mode & mode)

    def rename(self, output: Output, name: str) -> Output:
        os.rename(self.path(output.name), self.path(name))
        return output._replace(name=name)

    def remove(self, name: str) -> None:
        """With the folders that this empties."""
        Path(self.path(name)).unlink(missing_ok=True)
        with suppress(OSError):
            while name := os.path.dirname(name):
                os.rmdir(self.path(name))


@dataclass(slots=True)
class _Staged:
    """A file, or a folder of frames, that waits under another name."""

    name: str
    path: str
    is_leading: bool
    outputs: list[Output] = field(default_factory=list)
    """Empty while a writer fills it."""
    is_folder: bool = False


class _Renames(Change):
    def __init__(self, destination: FolderDestination, mode: int) -> None:
        self._destination, self._mode = destination, mode
        self._staged: dict[str, _Staged] = {}
        self._removed: list[str] = []

    def write(self, name: str, *parts: Any, leading: bool = False) -> None:
        staged = self._stage(name, leading)
        staged.outputs.append(self._fill(staged.path, name, parts))

    def file(self, name: str, leading: bool = False) -> str:
        path = self._stage(name, leading).path
        os.close(create(path, self._mode))
        return path

    def adopt(self, name: str, path: str, crc: int) -> None:
        os.makedirs(os.path.dirname(self._destination.path(name)), exist_ok=True)
        self._staged[name] = _Staged(name, path, False, [self._stamped(path, name, crc)])

    def write_frame(self, folder: str, frame: str, *parts: Any) -> None:
        if not (staged := self._staged.get(folder)):
            staged = self._stage(folder, is_leading=True)
            staged.is_folder = True
            delete(staged.path)
        staged.outputs.append(self._fill(f"{staged.path}/{frame}", f"{folder}/{frame}", parts))

    def remove(self, name: str) -> None:
        self._removed.append(name)

    def commit(self) -> None:
        staged = list(self._staged.values())
        for each in staged:
            each.outputs = each.outputs or [self._stamped(each.path, each.name, checksum(blocks(each.path)))]
        replacing = [each for each in staged if self._replaces(each)]
        if len(staged) == 1 and not staged[0].is_folder and not self._removed:
            os.replace(staged[0].path, self._destination.path(staged[0].name))
        else:
            replacing.sort(key=lambda each: not each.is_leading)
            self._swap([each.name for each in replacing] + self._removed, staged)

    def _swap(self, old: list[str], new: list[_Staged]) -> None:
        path = self._destination.path
        away = {path(name): f"{path(self._destination.temporary(name))}.old" for name in old}
        into_place = {each.path: path(each.name) for each in sorted(new, key=lambda each: each.is_leading)}
        with ExitStack() as undo:
            for here, there in (*away.items(), *into_place.items()):
                os.replace(here, there)
                undo.callback(os.replace, there, here)
            undo.pop_all()
        for gone in away.values():
            delete(gone)

    def outputs(self) -> list[Output]:
        return [output for each in self._staged.values() for output in each.outputs]

    def discard(self) -> None:
        for each in self._staged.values():
            delete(self._destination.path(self._destination.temporary(each.name)))

    def _stage(self, name: str, is_leading: bool) -> _Staged:
        path = self._destination.path(self._destination.temporary(name))
        staged = self._staged[name] = _Staged(name, path, is_leading)
        return staged

    def _fill(self, path: str, name: str, parts: tuple[Any, ...]) -> Output:
        descriptor = create(path, self._mode)
        try:
            for part in parts:
                write_all(descriptor, part)
            return self._stamped(descriptor, name, checksum(parts))
        finally:
            os.close(descriptor)

    def _stamped(self, file: int | str, name: str, crc: int) -> Output:
        stamp = self._destination.stamp
        with suppress(OSError):  # some network mounts refuse; the time that they give is recorded instead
            os.utime(file, ns=(stamp, stamp))
        status = os.stat(file)
        return Output(name, status.st_size, status.st_mtime_ns, crc)

    def _replaces(self, new: _Staged) -> bool:
        """Whether something is in its place. Raises if that must stay."""
        if not (status := self._destination.status(new.name)):
            return False
        if new.is_folder:
            for name, status in self._destination.files_at(new.name).items():
                frame = name.removeprefix(f"{new.name}/")
                if name == new.name or stat.S_ISDIR(status.st_mode) or not FRAME_NAME.fullmatch(frame):
                    raise in_the_way_of_frames(name)
                if not frame.startswith("."):
                    self._check(name, status, f"{new.path}/{frame}")
        elif stat.S_ISDIR(status.st_mode):
            raise PixmillError(f"a folder is in the way of the output {new.name}; move it")
        else:
            self._check(new.name, status, new.path)
        return True

    def _check(self, name: str, status: os.stat_result, successor: str) -> None:
        destination = self._destination
        if destination.may_replace(name, status) or destination.is_blank(name):
            return
        if not stat.S_ISREG(status.st_mode) or not os.path.exists(successor):
            raise not_ours(name)
        for old, new in zip_longest(blocks(destination.path(name)), blocks(successor), fillvalue=b""):
            is_cut_short = name in destination.resized and new.startswith(old.rstrip(b"\0"))
            if old != new and not is_cut_short:
                raise not_ours(name)
