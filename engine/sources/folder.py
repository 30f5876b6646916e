"""SRC on a disk, and the walk that lists it."""

import errno
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..errors import PixmillError
from ..storage.places import is_clutter
from .base import ANYONE, Fault, Listing, Source, Spread, Wanted

Identity: TypeAlias = tuple[int, int]

_MOST_DEPTH = 256
_OWNER, _GROUP = 0o600, 0o660


class FolderSource(Source):
    """A folder tree, or one file."""

    def __init__(self, path: str) -> None:
        try:
            os.stat(path)
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError | NotADirectoryError)
            raise PixmillError(
                f"{path}: {'no such file or folder' if is_missing else error.strerror}"
            ) from None
        whole = str(Path(path).absolute())
        self.root, self.only = (whole, "") if os.path.isdir(path) else os.path.split(whole)

    def read(self, name: str) -> bytes:
        with open(self.path(name), "rb", buffering=0) as file:
            return file.readall()

    def read_range(self, name: str, start: int, stop: int) -> bytes:
        with open(self.path(name), "rb") as file:
            file.seek(start)
            return file.read(stop - start)

    def file(self, name: str) -> str:
        return self.path(name)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path(name))

    def scan(self, is_wanted: Wanted, dst: str | None = None, spread: Spread = map) -> Listing:
        walk = _Walk(self, is_wanted, dst, _group_of_new_files(dst))
        if self.only:
            walk.look_at(self.only, is_wanted(self.only), ANYONE)
        else:
            walk.enter("", _Above(frozenset(map(_identity, Path(self.root).resolve().parents)), ANYONE))
        return walk.found


class _Above(NamedTuple):
    folders: frozenset[Identity | None]
    mode: int
    """What those inside SRC let through."""


@dataclass
class _Walk:
    """Links are followed, except to a folder that holds them, and to DST."""

    source: FolderSource
    is_wanted: Wanted
    dst: str | None
    group: int
    found: Listing = field(default_factory=Listing)

    def enter(self, folder: str, above: _Above) -> None:
        path = self.source.path(folder)
        identity = _identity(path)
        # DST is looked up each time, since another part of the job may create it during the walk.
        if identity and (identity in above.folders or (self.dst and identity == _identity(self.dst))):
            return
        if folder.count("/") > _MOST_DEPTH:
            self.found.lose(
                folder, Fault(f"lies more than {_MOST_DEPTH} folders deep; move it up", is_outage=False)
            )
            return
        try:
            with os.scandir(path) as entries:
                children = sorted(map(_marked_name, entries))
            status = os.stat(path)
        except OSError as error:
            self.found.lose(folder, Fault(f"cannot list the folder: {error.strerror}"))
            return
        above = _Above(above.folders | {identity}, above.mode & self._widest(status, stat.S_IXOTH))
        if all(map(is_clutter, children)):
            self.found.empty[folder] = status.st_mtime_ns
        for child in children:
            if child[-1] != "/":
                self.look_at(folder + child, child[0] != "." and self.is_wanted(child), above.mode)
            elif is_clutter(child):
                self.found.ignored += sum(len(files) for _, _, files in os.walk(path + child))
            elif os.path.isdir(path + child):
                self.enter(folder + child, above)
            else:
                self._lose_link(folder + child[:-1], above.mode)

    def look_at(self, name: str, is_wanted: object, mode: int) -> None:
        try:
            if is_wanted and stat.S_ISREG((status := os.stat(self.source.path(name))).st_mode):
                mode &= self._widest(status, stat.S_IROTH)
                self.found.add(name, status.st_size, status.st_mtime_ns, status.st_ino, mode)
            else:
                self.found.ignore(name)
        except FileNotFoundError:
            self.found.unreadable[name] = Fault("is a link to a file that does not exist")
        except OSError as error:
            self.found.unreadable[name] = Fault(str(error.strerror))

    def _lose_link(self, name: str, mode: int) -> None:
        """Nothing tells whether it led to a file or to a folder, but its name."""
        import mimetypes

        if self.is_wanted(name) or os.path.splitext(name)[1].lower() in mimetypes.MimeTypes().types_map[True]:
            self.found.unseen.append(f"{name}/")
            self.look_at(name, self.is_wanted(name), mode)
        else:
            self.found.lose(
                f"{name}/", Fault("is a link to a folder that cannot be reached; mount it, or remove it")
            )

    def _widest(self, status: os.stat_result, others_may: int) -> int:
        """A group's right passes on only to files of the same group."""
        if status.st_mode & others_may:
            return ANYONE
        return _GROUP if status.st_mode & (others_may << 3) and status.st_gid == self.group else _OWNER


def _marked_name(entry: "os.DirEntry[str]") -> str:
    """With a closing slash for a folder, and for a link whose end is out of reach."""
    try:
        is_folder = stat.S_ISDIR(entry.stat().st_mode) if entry.is_symlink() else entry.is_dir()
    except OSError as error:
        is_folder = error.errno != errno.ELOOP and not entry.name.startswith(".")
    return f"{entry.name}/" if is_folder else entry.name


def _group_of_new_files(dst: str | None) -> int:
    for folder in (Path(dst), *Path(dst).parents) if dst else ():
        if os.path.isdir(folder):
            status = folder.stat()
            return status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()
    return os.getegid()


def _identity(path: str | Path) -> Identity | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
