"""Label files, as `diff` compares them: by what they say, not by how it is spelt."""

import posixpath
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

import msgspec

from ..errors import PixmillError
from ..job.storage import Listing, Source
from ..labels.base import is_yaml, read_file, stem
from ..labels.data_yaml import USUAL_NAMES, DataYaml
from ..labels.hints import has_yolo, is_coco
from ..labels.yolo import row_cells

SHARD_MEMBERS = (".cls", ".txt", ".coco.json")


class LabelFile(NamedTuple):
    name: str
    text: str

    def facts(self) -> Iterator[tuple[str, object]]:
        """Each with its place in the file."""
        if is_yaml(self.name):
            yield from vars(DataYaml(self.name, self.text).schema).items()
        elif self.name.lower().endswith(".json"):
            # The entries of images are left out: their names follow the format, and their sizes the pixels.
            fields = msgspec.json.decode(self.text, type=dict[str, msgspec.Raw])
            for key in ("categories", "annotations"):
                entries = msgspec.json.decode(fields.get(key, b"[]"), type=list[msgspec.Raw])
                yield from ((f"{key}[{at}]", msgspec.json.decode(each)) for at, each in enumerate(entries))
        else:
            rows = enumerate(map(row_cells, self.text.splitlines()), 1)
            yield from ((f"line {number}", list(map(float, cells))) for number, cells in rows if cells)


def find_label_files(source: Source, images: Listing, texts: Listing) -> list[str]:
    """Not captions, reports or other notes."""
    jsons = (name for name in texts.names if name.lower().endswith(".json"))
    names = [name for name in jsons if is_coco(read_file(source, name))]
    if has_yolo(source, images, texts):
        rows = {stem(posixpath.basename(name)).lower() + ".txt" for name in images.names}
        wanted = {*rows, *USUAL_NAMES}
        names += (name for name in texts.names if posixpath.basename(name).lower() in wanted)
    return names


def check_same_labels(source: str, a: object, b: object) -> None:
    """`source` is their own file, or the shard that holds them."""
    if not (isinstance(a, LabelFile) and isinstance(b, LabelFile)):
        raise PixmillError(f"only {'A' if isinstance(a, LabelFile) else 'B'} has labels")
    if a.text != b.text:
        for (here, ours), (there, theirs) in zip_longest(a.facts(), b.facts(), fillvalue=("", None)):
            if ours != theirs:
                member = f" of {a.name}" * (a.name != source)
                raise PixmillError(f"the labels differ at {here or there}{member}")
