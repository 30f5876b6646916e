"""Reading members by the names that they have in SRC."""

import errno
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, NamedTuple

from ...codecs.formats import split_suffix
from ...errors import PixmillError
from ...storage.store import CONNECTIONS
from ...storage.urls import is_url
from ..base import Fault
from .base import Archive, Member

_READ_AHEAD_BYTES = 128 << 20
_SIDECARS = (".txt", ".caption", ".json", ".cls")


class Place(NamedTuple):
    archive: Archive
    member: Member | Fault


@dataclass
class Members:
    places: dict[str, Place] = field(default_factory=dict)
    folders: dict[Archive, str] = field(default_factory=dict)
    """Where each archive is seen unpacked."""

    def __post_init__(self) -> None:
        self._ahead: dict[Place, tuple[Future[list[bytes]], int]] = {}
        self._in_memory: tuple[str, IO[bytes]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Members, (self.places, self.folders)

    def __contains__(self, name: str) -> bool:
        return name in self.places or name in self._inner_folders

    def can_read(self, name: str) -> bool:
        if name not in self:
            return False
        archive = self._archive_of(name)
        return archive.source.can_read(archive.name)

    def path(self, name: str) -> str:
        """As `export.zip/cats/a.png`: no file has this path, and `open_source` takes it."""
        archive = self._archive_of(name)
        return f"{archive.path}/{name.removeprefix(self.folders[archive])}"

    def order(self, names: list[str]) -> list[int]:
        """Plain files come first, as they are."""

        def position(index: int) -> tuple[str, int]:
            match self.places.get(names[index]):
                case Place(archive, Member() as member):
                    return archive.name, member.start
            return "", 0

        return sorted(range(len(names)), key=position)

    def narrowed(self, names: list[str]) -> "Members":
        places = self._with_sidecars(names)
        narrow = {archive: archive.narrowed(each) for archive, each in _by_archive(places.values()).items()}
        return Members(
            {name: Place(narrow[archive], member) for name, (archive, member) in places.items()},
            {narrow[archive]: self.folders[archive] for archive in narrow},
        )

    def read(self, name: str) -> bytes:
        if name not in self.places:
            raise FileNotFoundError(errno.ENOENT, "no such file in the archive", name)
        archive, member = place = self.places[name]
        if isinstance(member, Fault):
            raise PixmillError(member.cause)
        if place in self._ahead:
            run, index = self._ahead[place]
            with suppress(PixmillError):  # the damage may be a neighbour's
                return run.result()[index]
        return archive.fetch([member])[0]

    def file(self, name: str) -> str:
        if not self._in_memory or self._in_memory[0] != name:
            self._forget_file()
            content = self.read(name)
            self._in_memory = name, _memory_file()
            self._in_memory[1].write(content)
            self._in_memory[1].flush()
        file = self._in_memory[1]
        return file.name if isinstance(file.name, str) else f"/proc/self/fd/{file.fileno()}"

    @contextmanager
    def fetching(self, names: list[str]) -> Iterator[None]:
        """Reads them in the background, in the archives' own order and neighbours together."""
        places, room = [], _READ_AHEAD_BYTES
        for place in dict.fromkeys(self._with_sidecars(names).values()):
            if isinstance(place.member, Member) and place.member.size <= room:
                places.append(place)
                room -= place.member.size
        pool = ThreadPoolExecutor(CONNECTIONS if places and is_url(places[0].archive.path) else 1)
        try:
            for archive, members in _by_archive(places).items():
                for run in _runs(archive, members):
                    coming = pool.submit(archive.fetch, run)
                    self._ahead |= {Place(archive, each): (coming, index) for index, each in enumerate(run)}
            yield
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self._ahead = {}
            self._forget_file()

    @cached_property
    def _inner_folders(self) -> dict[str, Archive]:
        folders: dict[str, Archive] = {}
        for name, (archive, _) in self.places.items():
            start = len(self.folders[archive])
            while len(name := name.rpartition("/")[0]) > start and name not in folders:
                folders[name] = archive
        return folders

    def _archive_of(self, name: str) -> Archive:
        return self.places[name].archive if name in self.places else self._inner_folders[name]

    def _with_sidecars(self, names: list[str]) -> dict[str, Place]:
        places = {}
        for name in names:
            stem = split_suffix(name)[0]
            for each in (name, *(stem + suffix for suffix in _SIDECARS)):
                if each in self.places:
                    places[each] = self.places[each]
        return places

    def _forget_file(self) -> None:
        if self._in_memory:
            self._in_memory[1].close()
        self._in_memory = None


def _by_archive(places: Iterable[Place]) -> dict[Archive, list[Member]]:
    members: dict[Archive, list[Member]] = defaultdict(list)
    for archive, member in places:
        readable = members[archive]
        if isinstance(member, Member):
            readable.append(member)
    return members


def _runs(archive: Archive, members: list[Member]) -> list[list[Member]]:
    runs: list[list[Member]] = []
    for member in sorted(members):
        if runs and archive.continues(runs[-1], member):
            runs[-1].append(member)
        else:
            runs.append([member])
    return runs


def _memory_file() -> IO[bytes]:
    """macOS has no files in memory."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("pixmill"), "wb")
    return tempfile.NamedTemporaryFile(prefix="pixmill-")
