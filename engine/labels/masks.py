"""Class masks. Their values are names, not tones: they are read as stored, and moved but never mixed."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import UnidentifiedImageError

from ...kernels.geometry import Array
from ..codecs.formats import NPY, PNG, Format, format_of, split_suffix
from ..codecs.orientation import turning, upright
from ..errors import PixmillError
from ..motion import Motion
from ..options import Options
from ..sources import Source
from .base import Figure, LabelSet, Stamp, Ticket, read_file, some, stem
from .mask_files import OWN_FORMATS, Looks, decode_mask, encode_mask
from .mask_names import Masks, Rule, Side, first_channel

_MOST_CLASSES_DRAWN = 64
_INSTANCES = re.compile("instance|segmentationobject|panoptic", re.IGNORECASE)


@dataclass
class MaskTicket(Ticket):
    name: str
    """In DST, and in SRC if it lies there. Without a suffix if there is no such mask."""
    stamp: Stamp | None
    rule: Rule
    folder: str
    outside: Source | None
    kind: str
    """Tells an image's masks apart in a shard."""
    fill: int
    max_pixels: int
    volume: bool
    home: Rule | None = None
    """Where its results go, if not where `rule` says."""
    numbers: dict[int, int | None] | None = None
    """What --class-map makes of its values."""

    def __post_init__(self) -> None:
        self.member = self.kind + self.format.suffix
        if self.stamp:
            self.mode = self.stamp.mode
            self.file = None if self.outside else (self.name, self.stamp.size)

    @property
    def version(self) -> object:
        version = _within(self.folder, self.name), self.stamp and self.stamp[:2], self.fill, self.folder
        return (*version, sorted(self.numbers.items())) if self.numbers else version

    @property
    def format(self) -> Format:
        found = format_of(self.name)
        return found if found and found in OWN_FORMATS else PNG

    @property
    def is_present(self) -> bool:
        return bool(self.stamp)

    def output(self, image: str) -> str:
        keeps_format = format_of(self.name) == self.format
        suffix = split_suffix(self.name)[1] if keeps_format else self.format.suffix
        return _mask_stem(image, self.home or self.rule, self.folder) + suffix

    def load(self, source: Source) -> "Mask":
        if not self.stamp:
            raise PixmillError(f"has no mask, such as {self.name}.png")
        if self.outside:
            data = read_file(self.outside, _within(self.folder, self.name), self.name)
        else:
            data = read_file(source, self.name)
        try:
            values, looks = decode_mask(data, self.format, self.max_pixels, self.volume)
        except MemoryError:
            raise
        except Exception as error:  # damaged files raise almost anything inside the codecs
            cause = "is not an image" if isinstance(error, UnidentifiedImageError) else error
            raise PixmillError(f"{self.name}: {cause}") from None
        mask = Mask(self.name, values, self.format, looks, self.fill)
        return mask.renumbered(self.numbers) if self.numbers else mask


@dataclass
class Mask:
    name: str
    values: Array
    """An array from a .npy file may lack the first axis of `[D, H, W, ...]`."""
    format: Format
    looks: Looks
    fill: int

    @property
    def _tones(self) -> Array:
        """A view of its values without any alpha."""
        if self.values.ndim < 4 or self.format == NPY:
            return self.values[..., None]
        return self.values[..., : 1 if self.values.shape[3] == 2 else 3]

    @property
    def has_colours(self) -> bool:
        return bool((self._tones != self._tones[..., :1]).any())

    def renumbered(self, numbers: dict[int, int | None]) -> "Mask":
        """A class that is dropped becomes that of the padding."""
        if self.has_colours:
            raise PixmillError(
                f"{self.name} holds colours, and --class-map changes numbers; use masks of numbers"
            )
        mask, given = replace(self, values=self.values.copy()), self._tones
        for old, new in numbers.items():
            new = self.fill if new is None else new
            if (is_old := given == old).any():
                if np.array(new).astype(given.dtype).item() != new:
                    raise PixmillError(f"{self.name} holds {given.dtype}, which has no {new} for --class-map")
                np.copyto(mask._tones, np.array(new).astype(given.dtype), where=is_old)
        return mask

    def moved(self, motion: Motion, tally: Counter[str]) -> "Mask":
        depth, height, width = motion.before
        sizes = (
            [(depth, height, width), (depth, width, height)]
            if motion.turn.is_ignored
            else [(depth, height, width)]
        )
        is_flat = self.values.shape[:3] not in sizes and self.format == NPY
        values = self.values[None] if is_flat else self.values
        looks = self.looks
        if motion.turn.is_ignored and values.shape[:3] in sizes:
            values, looks = self._as_stored(values, motion)
        if list(values.shape[:3]) != motion.before:
            mask, image = _describe_size(values.shape), _describe_size(motion.before)
            raise PixmillError(f"{self.name} is {mask}, but its image is {image}")
        if np.array(self.fill).astype(values.dtype) != self.fill:
            raise PixmillError(f"{self.name} holds {values.dtype}, which has no {self.fill} for --mask-fill")
        moved = motion.carry(values, self.fill)
        return replace(self, values=moved[0] if is_flat else moved, looks=looks.moved(motion))

    def _as_stored(self, values: Array, motion: Motion) -> tuple[Array, Looks]:
        """Turned to fit an image whose orientation was not applied."""
        turn, (_, height, width) = motion.turn, motion.before
        if self.looks.orientation != 1:
            orientation = turn.readings()["upright"]
        elif turn.orientation < 5 or height == width:
            orientation = turn.as_told(self.name)
        else:
            orientation = turn.readings()["stored" if values.shape[1] == height else "upright"]
        turned = upright(values.reshape(*values.shape[:3], -1), orientation)
        looks = self.looks.moved(turning(orientation, *values.shape[:3]))
        return turned.reshape(*turned.shape[:3], *values.shape[3:]), looks

    @property
    def has_objects(self) -> bool:
        return bool(((self.values != 0) & (self.values != self.fill)).any())

    def encoded(self) -> bytes:
        return encode_mask(self.values, self.format, self.looks)

    def figures(self, width: int, height: int) -> list[Figure]:
        is_flat = self.values.shape[:2] == (height, width)
        plane = self.values if is_flat else self.values[len(self.values) // 2]
        channels = plane.reshape(height, width, -1)[..., :3].astype(np.int64)
        classes = channels @ 256 ** np.arange(channels.shape[2])
        found = [value for value in np.unique(classes).tolist() if value not in (0, self.fill)]
        return [Figure(shade=value - 1, region=classes == value) for value in found[:_MOST_CLASSES_DRAWN]]


class MaskSet(LabelSet):
    """At most one mask for each image. Its parts may lie apart, as those of several splits do."""

    def __init__(self, parts: list[Masks], number: int, images: list[str], options: Options) -> None:
        super().__init__()
        self._options, self._kind = options, f"mask{number}" if number > 1 else "mask"
        self._parts = {image: part for part in parts for image in part.of_image}
        self.title = next(iter(parts[0].of_image.values()), "")
        self.has_instances = bool(
            _INSTANCES.search(" ".join([*parts[0].rule.mask.folders, *parts[0].rule.mask[1:]]))
        )
        """Whether its name says that the values number objects, and not classes."""
        self.home: Rule | None = None
        self.numbers: dict[int, int | None] | None = None
        self.images = list(self._parts)
        self._asked = [part for part in parts if part.folder is not None]
        bare = [name for name in images if name not in self._parts and first_channel(name) not in self._parts]
        if bare and not self._asked:
            example = next(iter(parts[0].of_image.values()))
            self.warnings.append(f"no mask like {example} was found for {some(bare, 'of the images')}")

    def ticket(self, name: str) -> MaskTicket | None:
        """Without its mask, an image fails only if the masks were asked for."""
        if part := self._parts.get(name):
            mask = part.of_image[name]
            stamp = part.stamps[mask]
            folder = part.rule.folder_of(mask) if part.folder is None else part.folder
        elif self._asked and first_channel(name) not in self._parts:
            part = next((each for each in self._asked if each.rule.mask_of(stem(name))), self._asked[0])
            stamp, folder = None, part.folder or ""
            mask = _mask_stem(name, part.rule, folder)
        else:
            return None
        outside = part.outside.narrowed([_within(folder, mask)]) if part.outside and stamp else None
        fill, limit = self._options.mask_fill, self._options.max_pixels
        return MaskTicket(
            mask,
            stamp,
            part.rule,
            folder,
            outside,
            self._kind,
            fill,
            limit,
            self._options.volume,
            self.home,
            self.numbers,
        )


def mask_sets(found: list[Masks], images: list[str], options: Options) -> list[MaskSet]:
    """Each part joins the first set that has no mask for any of its images."""
    groups: list[list[Masks]] = []
    for part in found:
        for group in groups:
            if all(part.of_image.keys().isdisjoint(other.of_image) for other in group):
                group.append(part)
                break
        else:
            groups.append([part])
    return [MaskSet(group, number, images, options) for number, group in enumerate(groups, 1)]


def rehouse(sets: list[MaskSet], images: str, of_classes: str, of_instances: str) -> None:
    """Have each set follow images that all move into the folder `images`, in a folder beside that."""
    counts = Counter[str]()
    for each in sets:
        counts[folder := of_instances if each.has_instances else of_classes] += 1
        number = counts[folder] if counts[folder] > 1 else ""
        each.home = Rule(0, Side((images,)), Side((f"{folder}{number}",)))


def _describe_size(shape: Sequence[int]) -> str:
    """Width first."""
    return "x".join(map(str, shape[2::-1])).removesuffix("x1")


def _mask_stem(image: str, rule: Rule, folder: str) -> str:
    return rule.mask_of(stem(image)) or posixpath.join(folder, stem(image) + rule.mask.end)


def _within(folder: str, name: str) -> str:
    return name.removeprefix(f"{folder}/")
