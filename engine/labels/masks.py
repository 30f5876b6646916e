"""Class masks. Their values are names, not tones: they are read as stored, and moved but never mixed."""

import posixpath
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import UnidentifiedImageError

from ...kernels.geometry import Array
from ..codecs.formats import NPY, PNG, TIFF, Format, format_of
from ..errors import PixmillError, naming
from ..motion import Motion
from ..sources import Listing, Source
from ..sources.base import ANYONE
from .base import MASK_ENDINGS, Figure, LabelSet, read_file, some, stem, versions
from .mask_files import Looks, decode_mask, encode_mask
from .pairing import Bridge, best_bridges

_MOST_CLASSES_DRAWN = 64


@dataclass(frozen=True)
class Place:
    """Where the masks are, and where they go."""

    source: Source
    folder: str
    """In DST."""
    bridge: Bridge
    ending: str
    fill: int
    max_pixels: int


class MaskTicket(NamedTuple):
    place: Place
    name: str
    """Without a suffix if there is no such mask."""
    stamp: tuple[int, int] | None

    @property
    def version(self) -> object:
        return self.name, self.stamp, self.place.fill, self.place.folder

    @property
    def format(self) -> Format:
        found = format_of(self.name)
        return found if found and found in (TIFF, NPY) else PNG

    @property
    def member(self) -> str:
        return f"mask{self.format.suffix}"

    @property
    def file(self) -> None:
        return None

    @property
    def mode(self) -> int:
        return ANYONE

    @property
    def is_present(self) -> bool:
        return bool(self.stamp)

    @property
    def is_positional(self) -> bool:
        return True

    def output(self, image: str) -> str:
        place = self.place
        suffix = (
            posixpath.splitext(self.name)[1] if format_of(self.name) == self.format else self.format.suffix
        )
        name = place.bridge.over(stem(image)) or stem(image)
        return posixpath.join(place.folder, name + place.ending + suffix)

    def load(self, source: Source) -> "Mask":
        shown = posixpath.join(self.place.folder, self.name)
        if not self.stamp:
            raise PixmillError(f"has no mask, such as {shown}.png")
        data = read_file(self.place.source, self.name, shown)
        try:
            values, looks = decode_mask(data, self.format, self.place.max_pixels)
        except MemoryError:
            raise
        except Exception as error:  # damaged files raise almost anything inside the codecs
            cause = "is not an image" if isinstance(error, UnidentifiedImageError) else error
            raise PixmillError(f"{shown}: {cause}") from None
        return Mask(shown, values, self.format, looks, self.place.fill)


@dataclass
class Mask:
    name: str
    values: Array
    """An array from a .npy file may lack the first axis of `[D, H, W, ...]`."""
    format: Format
    looks: Looks
    fill: int

    def moved(self, motion: Motion, tally: Counter[str]) -> "Mask":
        is_flat = list(self.values.shape[:3]) != motion.before and self.format == NPY
        values = self.values[None] if is_flat else self.values
        if list(values.shape[:3]) != motion.before:
            mask, image = (
                "x".join(map(str, s[2::-1])).removesuffix("x1") for s in (values.shape, motion.before)
            )
            raise PixmillError(f"{self.name} is {mask}, but its image is {image}")
        if np.array(self.fill).astype(values.dtype) != self.fill:
            raise PixmillError(f"{self.name} holds {values.dtype}, which has no {self.fill} for --mask-fill")
        moved = motion.carry(values, self.fill)
        return replace(self, values=moved[0] if is_flat else moved)

    @property
    def has_objects(self) -> bool:
        return bool(((self.values != 0) & (self.values != self.fill)).any())

    def encoded(self) -> bytes:
        return encode_mask(self.values, self.format, self.looks)

    def figures(self, width: int, height: int) -> list[Figure]:
        plane = (
            self.values if self.values.shape[:2] == (height, width) else self.values[len(self.values) // 2]
        )
        channels = plane.reshape(height, width, -1)[..., :3].astype(np.int64)
        classes = channels @ 256 ** np.arange(channels.shape[2])
        found = [value for value in np.unique(classes).tolist() if value not in (0, self.fill)]
        return [Figure(shade=value - 1, region=classes == value) for value in found[:_MOST_CLASSES_DRAWN]]


class MaskSet(LabelSet):
    def __init__(
        self, source: Source, masks: Listing, folder: str, images: Listing, fill: int, max_pixels: int
    ) -> None:
        super().__init__()
        self._versions = versions(masks)
        by_format = sorted(self._versions, key=lambda name: format_of(name) == PNG)
        self._by_stem = {stem(name): name for name in by_format}
        with naming(source.root):
            bridge, ending = _pairing(list(map(stem, images.names)), list(self._by_stem))
        self._place = Place(source, folder, bridge, ending, fill, max_pixels)
        if unused := sorted(self._versions.keys() - {self.ticket(name).name for name in images.names}):
            self.warnings.append(f"no image was found for {some(unused, 'of the masks')}")

    def ticket(self, name: str) -> MaskTicket:
        over = self._place.bridge.over(stem(name))
        wanted = (over or stem(name)) + self._place.ending
        found = self._by_stem.get(wanted) if over else None
        return MaskTicket(self._place, found or wanted, self._versions[found] if found else None)


def _pairing(images: list[str], masks: list[str]) -> tuple[Bridge, str]:
    """How an image's name becomes its mask's. Neither has its suffix."""
    for ending in ("", *MASK_ENDINGS):
        if bridges := best_bridges([image + ending for image in images], masks):
            best, *others = bridges
            if any(best) and others and others[0].there != best.there and len(images) > 1:
                raise PixmillError(
                    f"the masks could be those in {best.there or '.'} or {others[0].there}; "
                    "give their folder to --masks"
                )
            return best, ending
    raise PixmillError(f"holds no mask with the name of an image, such as {images[0]}_mask.png")
