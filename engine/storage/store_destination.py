"""DST in a store. A worker writes behind, over several connections."""

import filecmp
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import PixmillError
from .destination import FRAME_NAME, Destination, Output, Status, not_ours
from .places import is_clutter
from .scratch import scratch_folder
from .store import CONNECTIONS, Stored, number_for, open_store


class _Status(NamedTuple):
    st_size: int
    st_mtime_ns: int
    st_ino: int


class StoreDestination(Destination):
    """An object appears whole by itself. It is pixmill's own if the record holds its version.

    The parent lists DST once, and tells the workers which objects are someone else's. If one of those
    already holds just what would be written, as after a kill, it is taken over and not written again.
    """

    writes_behind = True

    def __init__(self, url: str, overwrite: bool) -> None:
        self.store = open_store(url)
        super().__init__(self.store.root, overwrite)

    @property
    def may_replace(self) -> bool:
        return bool(self._objects)

    def status(self, name: str) -> Status | None:
        found = self._objects.get(name)
        return found and _Status(*found, number_for(self.path(name)))

    def is_copy(self, status: Status, size: int) -> bool:
        """Another version may be a killed run's, with other steps. Only its bytes can tell."""
        return False

    def files_at(self, name: str) -> dict[str, Status]:
        return {
            file: status for file in [name, *self._folders.get(name, ())] if (status := self.status(file))
        }

    def has(self, name: str) -> bool:
        return bool(self.store.look_up(name))

    def read(self, name: str) -> bytes:
        return self.store.read(name)

    def write(self, name: str, stamp: int, *parts: Any) -> Output:
        self._room.acquire()
        self._uploads[name] = self.store.pool.submit(self._put, name, b"".join(parts))
        self._uploads[name].add_done_callback(lambda _: self._room.release())
        return Output(name, 0, 0)

    def finished(self, outputs: list[Output]) -> list[Output]:
        uploads = {each.name: self._uploads.pop(each.name) for each in outputs if each.name in self._uploads}
        wait(uploads.values())
        return [uploads[each.name].result() if each.name in uploads else each for each in outputs]

    @contextmanager
    def file(self, name: str, stamp: int, outputs: list[Output]) -> Iterator[str]:
        with scratch_folder() as folder:
            draft = Path(folder, "output")
            draft.touch()
            yield str(draft)
            outputs.append(self._put(name, draft))

    @contextmanager
    def folder(self, name: str, stamp: int, outputs: list[Output]) -> Iterator[Callable[..., None]]:
        """Frames wait on the disk until the last is made, so a clip that fails leaves none."""
        with scratch_folder() as folder:

            def write(frame: str, *parts: Any) -> None:
                Path(folder, frame).write_bytes(b"".join(parts))

            yield write
            drafts = {f"{name}/{draft.name}": draft for draft in sorted(Path(folder).iterdir())}
            spare = [each.name for each in self.store.list(f"{name}/") if each.name not in drafts]
            for file in spare:
                if not FRAME_NAME.fullmatch(file.removeprefix(f"{name}/")):
                    raise PixmillError(f"{file} is in the way of the folder of frames; move it")
            spare = [file for file in spare if not is_clutter(file)]
            for file in self._foreign.keys() & spare:
                raise PixmillError(not_ours(file))
            outputs.extend(self.store.pool.map(self._put, drafts, drafts.values()))
            list(self.store.pool.map(self.store.remove, spare))

    def leftovers(self, names: Iterable[str], stamp: int) -> dict[str, list[Output]]:
        """What has changed since DST was listed. Neighbours share one listing."""
        wanted = sorted(names)
        neighbours = (list(group) for _, group in groupby(wanted, os.path.dirname))
        starts = [os.path.commonprefix(group) for group in neighbours]  # noqa: RUF071
        found: dict[str, set[Output]] = {name: set() for name in wanted}
        for listed in self.store.pool.map(lambda start: list(self.store.list(start)), starts):
            for each in listed:
                owner = each.name if each.name in found else os.path.dirname(each.name)
                if owner in found and self._objects.get(each.name) != each[1:]:
                    found[owner].add(Output(*each))
        return {name: sorted(outputs) for name, outputs in found.items()}

    def refresh(self) -> None:
        for listing in ("_objects", "_folders"):
            vars(self).pop(listing, None)

    def remove(self, name: str) -> None:
        self.store.remove(name)
        self._objects.pop(name, None)
        self._foreign.pop(name, None)

    def _put(self, name: str, content: bytes | Path) -> Output:
        if not (there := self._foreign.get(name)):
            return Output(*self.store.write(name, content))
        if not self._holds(there, content):
            raise PixmillError(not_ours(name))
        return Output(*there)

    def _holds(self, there: Stored, content: bytes | Path) -> bool:
        if isinstance(content, bytes):
            return there.size == len(content) and self.store.read(there.name) == content
        if there.size != content.stat().st_size:
            return False
        with scratch_folder() as folder:
            self.store.download(there.name, Path(folder, "there"))
            return filecmp.cmp(Path(folder, "there"), content, shallow=False)

    @cached_property
    def _objects(self) -> dict[str, tuple[int, int]]:
        return {name: (size, version) for name, size, version in self.store.list()}

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for name in self._objects:
            folders[name.rpartition("/")[0]].append(name)
        return folders

    @cached_property
    def _foreign(self) -> dict[str, Stored]:
        objects = {} if self.overwrite else self._objects
        return {name: Stored(name, *facts) for name, facts in objects.items() if facts[1] not in self.stamps}

    @cached_property
    def _uploads(self) -> dict[str, Future[Output]]:
        return {}

    @cached_property
    def _room(self) -> threading.Semaphore:
        """Bounds the outputs that wait in memory."""
        return threading.Semaphore(2 * CONNECTIONS)

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs neither the listing nor the record's versions."""
        state = {key: getattr(self, key) for key in ("store", "root", "overwrite", "_foreign")}
        return {**state, "stamps": set()}
