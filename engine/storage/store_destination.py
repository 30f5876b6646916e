"""DST in a store. An object appears whole by itself, and is the job's own if the record holds its version.

The parent lists DST once, and tells the workers which objects are in the way. If one of those already holds
just what would be written, as after a kill, it is taken over.
"""

import filecmp
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..errors import PixmillError
from .destination import FRAME_NAME, Change, Destination, Output, in_the_way_of_frames, not_ours
from .places import is_clutter
from .scratch import scratch_folder
from .store import CONNECTIONS, number_for, open_store

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_FEW_FILES = 4
"""So many go behind the worker's back, one after another. More are sent at once, and waited for."""


class _Status(NamedTuple):
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int = 0
    st_mode: int = 0


class StoreDestination(Destination):
    def __init__(self, url: str, overwrite: bool) -> None:
        self.store = open_store(url)
        super().__init__(self.store.root, overwrite)

    def hurry(self) -> None:
        self.store.hurry()

    def mark(self, name: str, mtime: int) -> Hashable:
        """Objects with the same bytes have the same version."""
        return name, mtime

    def status(self, name: str) -> _Status | None:
        return self._objects.get(name)

    def files_at(self, name: str) -> dict[str, _Status]:
        return {
            file: status for file in [name, *self._folders.get(name, ())] if (status := self.status(file))
        }

    def has(self, name: str) -> bool:
        return bool(self.store.look_up(name))

    def read(self, name: str) -> bytes:
        return self.store.read(name)

    def holds(self, output: Output) -> bool:
        """A store loses no data in a crash, and another version may be a killed run's, with other steps."""
        return self.is_intact(output)

    def is_blank(self, name: str) -> bool:
        return False

    def change(self, mode: int) -> Change:
        return _Uploads(self)

    def work_folder(self) -> str:
        folder = Path(tempfile.gettempdir(), f"pixmill-{os.getuid()}-{number_for(self.root):x}")
        folder.mkdir(0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PixmillError(f"{folder}: belongs to another user; set TMPDIR")
        return str(folder)

    def sweep(
        self, stamps: Container[int], known: Mapping[str, int], starts: tuple[str, ...]
    ) -> list[Output]:
        if not starts:
            return []
        listed = (each for each in self.store.list() if known.get(each.name) != each.version)
        changed = (each for each in listed if self._objects.get(each.name) != _Status(*each[1:]))
        return [
            Output(*each) for each in changed if each.name.startswith(starts) and not is_clutter(each.name)
        ]

    def refresh(self) -> None:
        for listing in ("_objects", "_folders"):
            vars(self).pop(listing, None)

    def restrict(self, name: str, mode: int) -> None:
        """Who may read an object is the bucket's matter."""

    def rename(self, output: Output, name: str) -> Output:
        moved = self.store.move(output.name, name)
        self._objects.pop(output.name, None)
        self._objects[name] = _Status(moved.size, moved.version)
        return Output(*moved)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.store.remove(name)
        self._objects.pop(name, None)

    @cached_property
    def room(self) -> threading.Semaphore:
        """Bounds the outputs that wait in memory."""
        return threading.Semaphore(2 * CONNECTIONS)

    @property
    def is_empty(self) -> bool:
        return all(name.startswith(".pixmill") for name in self._objects)

    @cached_property
    def has_objects(self) -> bool:
        """A worker is told, as it lacks the listing."""
        return not self.is_empty

    @cached_property
    def _objects(self) -> dict[str, _Status]:
        return {name: _Status(size, version) for name, size, version in self.store.list()}

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for name in self._objects:
            folders[name.rpartition("/")[0]].append(name)
        return folders

    @cached_property
    def _in_the_way(self) -> dict[str, _Status]:
        return {
            name: status
            for name, status in self._objects.items()
            if not (self.overwrite or self.mark(name, status.st_mtime_ns) in self.own) or self.is_input(name)
        }

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs only the objects that it may not replace."""
        kept = ("store", "root", "overwrite", "stamp", "rivals", "resized", "guard", "has_objects")
        return {key: getattr(self, key) for key in kept} | {"own": set(), "_objects": self._in_the_way}


class _Uploads(Change):
    def __init__(self, destination: StoreDestination) -> None:
        self._destination, self._store = destination, destination.store
        self._contents: dict[str, bytes | Path] = {}
        self._leading: set[str] = set()
        self._removed: list[str] = []
        self._frame_folders: set[str] = set()
        self._placed = Future[list[Output]]()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def write(self, name: str, *parts: Any, leading: bool = False) -> None:
        self._add(name, b"".join(parts), leading)

    def file(self, name: str, leading: bool = False) -> str:
        self._scratch = self._scratch or scratch_folder()
        path = Path(self._scratch.name, str(len(self._contents)))
        path.touch()
        self._add(name, path, leading)
        return str(path)

    def adopt(self, name: str, path: str, crc: int) -> None:
        self._add(name, Path(path), False)

    def write_frame(self, folder: str, frame: str, *parts: Any) -> None:
        """Frames wait on the disk until the last is made, so a clip that fails leaves none."""
        self._frame_folders.add(folder)
        Path(self.file(f"{folder}/{frame}")).write_bytes(b"".join(parts))

    def remove(self, name: str) -> None:
        self._removed.append(name)

    def _add(self, name: str, content: bytes | Path, is_leading: bool) -> None:
        self._contents[name] = content
        if is_leading:
            self._leading.add(name)

    def commit(self) -> None:
        if len(self._contents) > _FEW_FILES or self._scratch:
            self._placed.set_result(self._place(self._store.pool.map))
            self.discard()
        else:
            self._destination.room.acquire()
            self._placed = self._store.pool.submit(self._place, map)
            self._placed.add_done_callback(lambda _: self._destination.room.release())

    def outputs(self) -> list[Output]:
        return self._placed.result()

    def discard(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _place(self, each: Map) -> list[Output]:
        for folder in self._frame_folders:
            self._removed += self._spare_frames(folder)
        list(each(self._check, self._contents))
        rest = [name for name in self._contents if name not in self._leading]
        waiting: dict[str, str] = {}
        try:
            if self._leading and rest and self._destination.has_objects:
                # Long uploads may fail, and must not cost the files that are there.
                waiting = {
                    name: self._destination.temporary(name)
                    for name in rest
                    if isinstance(self._contents[name], Path)
                }
                list(each(lambda name: self._store.write(waiting[name], self._contents[name]), waiting))
                list(each(self._destination.remove, self._leading))

            def put(name: str) -> Output:
                if name in waiting:
                    return Output(*self._store.move(waiting.pop(name), name))
                return Output(*self._store.write(name, self._contents[name]))

            placed = list(each(put, rest))
            list(each(self._destination.remove, self._removed))
            placed += each(put, self._leading)
        finally:
            with suppress(OSError):
                list(each(self._destination.remove, waiting.values()))
        by_name = {output.name: output for output in placed}
        outputs = [by_name[name] for name in self._contents]
        self._contents.clear()
        return outputs

    def _spare_frames(self, folder: str) -> list[str]:
        spare = [each.name for each in self._store.list(f"{folder}/") if each.name not in self._contents]
        for name in spare:
            if not FRAME_NAME.fullmatch(name.removeprefix(f"{folder}/")):
                raise in_the_way_of_frames(name)
        spare = [name for name in spare if not is_clutter(name)]
        for name in spare:
            self._destination.check(name)
        return spare

    def _check(self, name: str) -> None:
        status, content = self._destination.status(name), self._contents[name]
        if not status or self._destination.may_replace(name, status):
            return
        if isinstance(content, bytes):
            is_same = status.st_size == len(content) and self._store.read(name) == content
        elif is_same := status.st_size == content.stat().st_size:
            with scratch_folder() as folder:
                self._store.download(name, Path(folder, "there"))
                is_same = filecmp.cmp(Path(folder, "there"), content, shallow=False)
        if not is_same:
            raise not_ours(name)
