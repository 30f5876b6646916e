"""What every kind of DST provides: changing several files together, and telling whose a file is."""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..errors import PixmillError
from .guard import Guard

FRAME_NAME = re.compile(r"[0-9]+\.\w+|\..*")
NO_CRC = -1


class Output(NamedTuple):
    name: str
    size: int
    mtime: int
    crc: int = NO_CRC


class Status(Protocol):
    """What `os.stat` tells of a file, and a store's listing can stand in for."""

    @property
    def st_size(self) -> int: ...
    @property
    def st_mtime_ns(self) -> int: ...
    @property
    def st_ctime_ns(self) -> int: ...
    @property
    def st_mode(self) -> int: ...


class Change(ABC):
    """Files that appear together, or not at all: an image with its labels, or a pack.

    A `leading` file is one by which a reader finds the others. The old ones go first and the new ones come
    last, so that even a kill leaves no image beside another's labels.
    """

    @abstractmethod
    def write(self, name: str, *parts: Any, leading: bool = False) -> None:
        """A file of the buffers in `parts`."""

    @abstractmethod
    def file(self, name: str, leading: bool = False) -> str:
        """A local path to fill. It has no telling suffix."""

    @abstractmethod
    def adopt(self, name: str, path: str, crc: int) -> None:
        """A finished file in the destination's `work_folder`."""

    @abstractmethod
    def write_frame(self, folder: str, frame: str, *parts: Any) -> None:
        """A file in a folder of frames, which is replaced as a whole."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """A file of the job's own that has no successor."""

    @abstractmethod
    def commit(self) -> None:
        """It may return before the files are in place."""

    @abstractmethod
    def outputs(self) -> list[Output]:
        """In the order in which they were given, once they are in place."""

    @abstractmethod
    def discard(self) -> None: ...


@dataclass
class Destination(ABC):
    root: str
    overwrite: bool = False
    stamp: int = 0
    """This run's. Where files have times, each output is given it, and so is known even after a kill."""
    own: set[Hashable] = field(default_factory=set)
    """The marks of this job's outputs."""
    rivals: dict[Hashable, str] = field(default_factory=dict)
    """The marks of outputs that were made from another SRC, and that SRC."""
    resized: set[str] = field(default_factory=set)
    """Outputs with their mark and another size: cut short by a crash, or edited with the time kept."""
    guard: Guard = field(default_factory=Guard)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def temporary(self, name: str) -> str:
        """A hidden name beside `name`, which tells a later run whose it is."""
        folder, slash, _ = name.rpartition("/")
        digest = hashlib.blake2b(os.fsencode(name), digest_size=10).hexdigest()
        return f"{folder}{slash}.pixmill-{self.stamp:x}-{digest}.tmp"

    def is_intact(self, output: Output) -> bool:
        status = self.status(output.name)
        return status is not None and (status.st_size, status.st_mtime_ns) == (output.size, output.mtime)

    def is_input(self, name: str) -> bool:
        return self.guard.covers(self.path(name))

    def may_remove(self, output: Output) -> bool:
        return self.is_intact(output) and not self.is_input(output.name)

    def check(self, name: str) -> None:
        """Foresee what would keep a file or folder of this name from being written."""
        for file, status in self.files_at(name).items():
            is_hidden_frame = file != name and file.rpartition("/")[2].startswith(".")
            if not is_hidden_frame and not self.may_replace(file, status) and not self._may_be_spoilt(file):
                raise not_ours(file)

    def _may_be_spoilt(self, name: str) -> bool:
        return name in self.resized or self.is_blank(name)

    def may_replace(self, name: str, status: Status) -> bool:
        """False for a stranger's file, which gives way only if nothing is lost. Raises if it never may."""
        if self.is_input(name):
            raise PixmillError(f"the output {name} is an input, which is never replaced; choose another DST")
        mark = self.mark(name, status.st_mtime_ns)
        if self.overwrite or (mark in self.own and name not in self.resized):
            return True
        if mark in self.rivals:
            raise PixmillError(
                f"the output {name} was made from another SRC, {self.rivals[mark]}; "
                "choose another DST, or add --overwrite"
            )
        return False

    def hurry(self) -> None:  # noqa: B027
        """For Ctrl-C: what does not answer soon is given up."""

    @property
    @abstractmethod
    def is_empty(self) -> bool:
        """But for pixmill's own hidden files."""

    @abstractmethod
    def mark(self, name: str, mtime: int) -> Hashable:
        """What sets an output of that time apart from other people's files."""

    @abstractmethod
    def status(self, name: str) -> Status | None: ...

    @abstractmethod
    def files_at(self, name: str) -> Mapping[str, Status]:
        """The file of that name, or what the folder of that name holds."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """As it is now, and seen from this machine."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def holds(self, output: Output) -> bool:
        """Whether a file of the output's size has its bytes too, as far as can be told."""

    @abstractmethod
    def is_blank(self, name: str) -> bool:
        """Whether a file is nothing but zeros, as a crash leaves one whose data never came."""

    @abstractmethod
    def change(self, mode: int) -> Change:
        """`mode` is the widest that its files may have."""

    @abstractmethod
    def work_folder(self) -> str:
        """A local folder for what should outlast an interrupted run."""

    @abstractmethod
    def sweep(
        self, stamps: Container[int], known: Mapping[str, int], starts: tuple[str, ...]
    ) -> list[Output]:
        """Remove the temporary files of unfinished runs, and return their outputs that are not `known`.

        Where files bear no stamp, those count that this run changed and whose names have one of the `starts`.
        """

    @abstractmethod
    def refresh(self) -> None:
        """Workers have written since `status` was last asked."""

    @abstractmethod
    def restrict(self, name: str, mode: int) -> None: ...

    @abstractmethod
    def rename(self, output: Output, name: str) -> Output: ...

    @abstractmethod
    def remove(self, name: str) -> None: ...


def not_ours(name: str) -> PixmillError:
    return PixmillError(
        f"the output {name} exists, and is not as pixmill wrote it; move it, or add --overwrite"
    )


def in_the_way_of_frames(name: str) -> PixmillError:
    return PixmillError(f"{name} is in the way of the folder of frames; move it")
