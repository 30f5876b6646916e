"""DST on a disk: writing whole outputs, and telling pixmill's own files from others."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from ..errors import PixmillError

FRAME_NAME = re.compile(r"[0-9]+\.\w+|\..*")


class Output(NamedTuple):
    name: str
    size: int
    mtime: int


class Status(Protocol):
    """What `os.stat` tells of a file, and a store's listing can stand in for."""

    @property
    def st_size(self) -> int: ...
    @property
    def st_mtime_ns(self) -> int: ...
    @property
    def st_ino(self) -> int: ...


@dataclass
class Destination:
    """DST. An output is made under a hidden name and renamed, so it appears whole or not at all.

    Each output's modification time is set to a stamp that the record already holds. That is how a file is
    known to be pixmill's own, even if the run was killed before it could say more.
    """

    root: str
    overwrite: bool = False
    stamps: set[int] = field(default_factory=set)
    writes_behind: ClassVar[bool] = False
    """Whether `write` may return before the output is in place."""

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    @property
    def may_replace(self) -> bool:
        """Whether a file that is there could be replaced, or taken for an output."""
        return self.overwrite or bool(self.stamps)

    def status(self, name: str) -> Status | None:
        return _look_up(self.path(name))

    def is_copy(self, status: Status, size: int) -> bool:
        """Whether a file is an output of that size which has lost its time, and not a later run's."""
        return status.st_size == size and self.is_guarded(status)

    def is_guarded(self, status: Status) -> bool:
        """Whether a file is someone else's, and may not be replaced."""
        return not self.overwrite and status.st_mtime_ns not in self.stamps

    def files_at(self, name: str) -> Mapping[str, Status]:
        """The file of that name, or what the folder of that name holds."""
        return self._files_at(name)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path(name))

    def read(self, name: str) -> bytes:
        return Path(self.path(name)).read_bytes()

    def refresh(self) -> None:
        """Workers have written since `status` was last asked."""

    def write(self, name: str, stamp: int, *parts: Any) -> Output:
        """Make a file of the buffers in `parts`. Pass the result through `finished` before recording it."""
        self._check_file(name)
        draft = self._draft(name)
        try:
            output = _fill(draft, name, stamp, parts)
            os.replace(draft, self.path(name))
        except BaseException:
            self.clear_draft(name)
            raise
        return output

    def finished(self, outputs: list[Output]) -> list[Output]:
        """The outputs as they are once in place."""
        return outputs

    @contextmanager
    def file(self, name: str, stamp: int, outputs: list[Output]) -> Iterator[str]:
        """A local path to fill, which becomes the file `name` unless the block raises."""
        self._check_file(name)
        draft = self._draft(name)
        try:
            os.close(_create(draft))
            yield draft
            output = _stamped(draft, name, stamp)
            self._check_file(name)
            os.replace(draft, self.path(name))
            outputs.append(output)
        finally:
            self.clear_draft(name)

    @contextmanager
    def folder(self, name: str, stamp: int, outputs: list[Output]) -> Iterator[Callable[..., None]]:
        """`write(file_name, *parts)` for numbered frames, which appear together unless the block raises."""
        self._check_folder(name)
        draft, frames = self._draft(name), []

        def write(frame: str, *parts: Any) -> None:
            frames.append(_fill(f"{draft}/{frame}", f"{name}/{frame}", stamp, parts))

        self.clear_draft(name)
        try:
            os.makedirs(draft)
            yield write
            self._check_folder(name)
            if self.status(name):
                os.rename(self.path(name), f"{draft}.old")
            os.rename(draft, self.path(name))
            outputs.extend(sorted(frames))
        finally:
            self.clear_draft(name)

    def leftovers(self, names: Iterable[str], stamp: int) -> dict[str, list[Output]]:
        """Remove the drafts of an unfinished attempt at `names`, and return the files that it did make."""
        found = {}
        for name in names:
            self.clear_draft(name)
            files = self._files_at(name).items()
            found[name] = [Output(file, it.st_size, stamp) for file, it in files if it.st_mtime_ns == stamp]
        return found

    def clear_draft(self, name: str) -> None:
        draft = self._draft(name)
        for path in filter(os.path.lexists, (draft, f"{draft}.old")):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                os.unlink(path)

    def remove(self, name: str) -> None:
        """Remove a file, and the folders that this empties."""
        os.unlink(self.path(name))
        with suppress(OSError):
            while name := os.path.dirname(name):
                os.rmdir(self.path(name))

    def _draft(self, name: str) -> str:
        folder, slash, _ = name.rpartition("/")
        digest = hashlib.blake2b(os.fsencode(name), digest_size=10).hexdigest()
        return f"{self.root}/{folder}{slash}.pixmill-{digest}.tmp"

    def _files_at(self, name: str) -> dict[str, os.stat_result]:
        if not (status := _look_up(self.path(name))):
            return {}
        if not stat.S_ISDIR(status.st_mode):
            return {name: status}
        with os.scandir(self.path(name)) as entries:
            return {f"{name}/{entry.name}": entry.stat(follow_symlinks=False) for entry in entries}

    def _check_file(self, name: str) -> None:
        if status := _look_up(self.path(name)):
            if stat.S_ISDIR(status.st_mode):
                raise PixmillError(f"a folder is in the way of the output {name}; move it")
            self._check_own(name, status)

    def _check_folder(self, name: str) -> None:
        for file, status in self._files_at(name).items():
            if file == name or stat.S_ISDIR(status.st_mode) or not FRAME_NAME.fullmatch(Path(file).name):
                raise PixmillError(f"{file} is in the way of the folder of frames; move it")
            if not Path(file).name.startswith("."):
                self._check_own(file, status)

    def _check_own(self, name: str, status: os.stat_result) -> None:
        if self.is_guarded(status):
            raise PixmillError(not_ours(name))


def not_ours(name: str) -> str:
    return f"the output {name} exists, and is not as pixmill wrote it; move it, or add --overwrite"


def write_all(descriptor: int, data: Any) -> None:
    """`data` is a flat buffer of bytes."""
    left = memoryview(data)
    while left:
        left = left[os.write(descriptor, left) :]


def _look_up(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _create(path: str) -> int:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        return os.open(path, flags, 0o666)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except FileExistsError:
        os.unlink(path)
    return os.open(path, flags, 0o666)


def _fill(path: str, name: str, stamp: int, parts: tuple[Any, ...]) -> Output:
    descriptor = _create(path)
    try:
        for part in parts:
            write_all(descriptor, part)
        return _stamped(descriptor, name, stamp)
    finally:
        os.close(descriptor)


def _stamped(file: int | str, name: str, stamp: int) -> Output:
    with suppress(OSError):  # some network mounts refuse; the time that they give is recorded instead
        os.utime(file, ns=(stamp, stamp))
    status = os.stat(file)
    return Output(name, status.st_size, status.st_mtime_ns)
