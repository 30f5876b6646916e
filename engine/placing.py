"""Where --split puts each output: below its split's folder, and out of any split that SRC had it in."""

import posixpath
from typing import NamedTuple

TRAIN = "train"
SPLITS = TRAIN, "val", "test"


class Pooling(NamedTuple):
    """Takes the folder of SRC's own split out of a path."""

    splits: frozenset[str] = frozenset()
    depth: int = 0
    """Where the inputs have it. Labels may have it elsewhere."""

    def __call__(self, path: str) -> str:
        if not self.splits:
            return path
        *folders, base = path.split("/")
        if depths := [depth for depth, folder in enumerate(folders) if folder in self.splits]:
            del folders[self.depth if self.depth in depths else depths[0]]
        return "/".join([*folders, base])


class Home(NamedTuple):
    """Of the inputs of one folder that go to one split."""

    split: str
    pooled: Pooling
    folder: str
    """That their results would have without --split."""

    def placed(self, path: str) -> str:
        return f"{self.split}/{self.pooled(path)}"

    def unplaced(self, result: str) -> str:
        """Labels work out their own names from this."""
        return posixpath.join(self.folder, posixpath.basename(result))
