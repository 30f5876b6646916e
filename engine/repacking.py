"""What the index of an earlier pack says of its shards, where they are inputs."""

import json
from dataclasses import dataclass
from typing import Any

from .errors import Outage, PixmillError
from .sources import Listing

_LEGEND = ("names", "kpt_shape", "flip_idx", "task", "categories")


@dataclass(frozen=True)
class EarlierPacks:
    indexes: dict[str, dict[str, Any]]
    """By the folder of each pack, with a closing slash."""

    @classmethod
    def among(cls, listing: Listing) -> "EarlierPacks":
        indexes = {}
        for folder, read in listing.indexes.items():
            try:
                index = json.loads(read())
            except (FileNotFoundError, ValueError, RecursionError):  # other programs name their shards so too
                continue
            except OSError as error:
                raise Outage(f"{folder}index.json: {error.strerror}. It names the shards' classes") from None
            if isinstance(index, dict) and "pixmill" in index and isinstance(index.get("classes"), list):
                indexes[folder] = index
        return cls(indexes)

    @property
    def classes(self) -> list[str]:
        """In their own order, if the packs agree on one."""
        lists = {tuple(map(str, index["classes"])) for index in self.indexes.values()}
        return list(lists.pop()) if len(lists) == 1 else sorted({name for each in lists for name in each})

    def class_of(self, name: str, stated: int | str) -> int | str:
        """The name for the number in an input's `.cls` file, if it has one."""
        folder = name[: name.rfind("/") + 1]
        while folder and folder not in self.indexes:  # shards that clash are seen as folders
            folder = folder[: folder.rfind("/", 0, -1) + 1]
        names = self.indexes[folder]["classes"] if folder in self.indexes else []
        return str(names[stated]) if isinstance(stated, int) and 0 <= stated < len(names) else stated

    def legend(self) -> dict[str, object]:
        """What the numbers in the samples' labels mean."""
        legend: dict[str, object] = {}
        for folder, index in self.indexes.items():
            for key, value in index.items():
                if value and key.rpartition(".")[2] in _LEGEND and legend.setdefault(key, value) != value:
                    raise PixmillError(
                        f"{folder}index.json: its `{key}` differ from those of another pack in SRC, "
                        "so their labels cannot be mixed; pack each alone"
                    )
        return legend
