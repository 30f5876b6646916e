"""Two trees, compared by what their files decode to."""

import mmap
import posixpath
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from ...kernels.geometry import Array
from ..codecs import arrays
from ..codecs.colors import has_bands, with_channels
from ..codecs.contents import is_clip
from ..codecs.formats import CSV, NPY, format_of
from ..codecs.picture import ReadOptions
from ..codecs.points import read_points
from ..codecs.stills import read_picture
from ..errors import PixmillError, explain
from ..job.summary import Failure
from ..labels.base import stem
from ..labels.kinds import is_metadata, is_text
from ..machine import usable_cores
from ..sources import open_files
from ..sources.folder import FolderSource
from ..storage.urls import redacted
from .label_files import (
    LabelFile,
    caption_files,
    check_same_labels,
    find_label_files,
    is_label_member,
    take_mask_files,
)
from .point_files import check_same_cells, holds_points, other_cells
from .reading import clip_frames

_BLOCK = 1 << 20
"""Values compared at a time."""


class _Values(NamedTuple):
    array: Array
    is_image: bool = False
    """Whether it comes from an image file or a clip, whose type says what its values mean."""
    has_bands: bool = False
    white: int | None = None
    cells: list[list[str]] | None = None
    """Those of a point table that are no coordinates."""


Sample: TypeAlias = _Values | LabelFile


class Difference(NamedTuple):
    source: str
    largest: float
    mean: float
    share: float
    """Of the values that differ by more than the tolerance."""


@dataclass
class Comparison:
    same: int = 0
    """Pairs within the tolerance."""
    largest: float = 0
    different: list[Difference] = field(default_factory=list)
    """The worst first."""
    failures: list[Failure] = field(default_factory=list)
    """Pairs that have other shapes or labels, or cannot be read."""
    only_in_a: list[str] = field(default_factory=list)
    only_in_b: list[str] = field(default_factory=list)
    ignored: int = 0

    @property
    def agrees(self) -> bool:
        return not (self.different or self.failures or self.only_in_a or self.only_in_b)


class _Tree:
    def __init__(self, location: str, options: ReadOptions, with_labels: bool) -> None:
        self.source, self._options, self._with_labels = open_files(location), options, with_labels
        listing = self.source.scan(lambda name: _has_pixels(name) or is_text(name))
        texts = listing.take(is_text)
        labels = find_label_files(self.source, listing, texts) if with_labels else []
        self.captions = caption_files(listing, texts, labels) if with_labels else set()
        tables = [name for name in texts.names if _is_table(name) and holds_points(self.source, name)]
        self.names = [*listing.names, *listing.unreadable, *labels, *sorted(self.captions), *tables]
        masks = take_mask_files(self.source, listing, options.max_pixels) if with_labels else []
        self.ignored = listing.ignored + len(texts.names) + len(texts.unreadable)
        self.ignored -= len(labels) + len(self.captions) + len(tables)
        self._labels = {*labels, *masks, *self.captions}
        has_pictures = any(format_of(name) != NPY for name in listing.names)
        self.spare_tables = set(tables if has_pictures else ())
        """Beside pictures they need no partner, as a run on the pictures leaves them behind."""
        self._empty = {name for name, size in zip(texts.names, texts.sizes, strict=True) if not size}

    def is_note(self, name: str) -> bool:
        return is_text(name) and (not _is_table(name) or name in self.spare_tables)

    def unpaired(self, paired: Iterable[str]) -> list[str]:
        """An empty label file says the same as none."""
        return sorted(set(self.names).difference(paired, self._empty, self.spare_tables))

    def samples(self, name: str, by_frame: bool) -> Iterator[Sample]:
        if _is_shard(name):
            yield from self._members(self.source.file(name))
        elif _is_named_video(name) and is_clip(path := self.source.file(name)):
            yield from (_Values(frame, is_image=True) for frame in clip_frames(path, self._options))
        elif name in self._labels:
            yield LabelFile(name, self.source.read(name), self._options.max_pixels, name in self.captions)
        elif _is_table(name):
            table = read_points(self.source.read(name), CSV)
            yield _Values(table.points, cells=other_cells(table))
        else:
            is_array = format_of(name) == NPY
            values = self._decoded(
                arrays.map_file(self.source.file(name)) if is_array else self.source.read(name), name
            )
            if by_frame and values.array.ndim == 4:
                yield from (values._replace(array=frame) for frame in values.array)
            else:
                yield values

    def _members(self, path: str) -> Iterator[Sample]:
        with tarfile.open(path) as shard:
            # Within a sample, where the image lies among the labels depends on its format.
            for member in sorted(
                shard, key=lambda each: (each.name.partition(".")[0], is_label_member(each.name))
            ):
                if not (file := shard.extractfile(member)):
                    continue
                if self._with_labels and is_label_member(member.name):
                    yield LabelFile.of_member(member.name, file.read(), self._options.max_pixels)
                elif member.name.endswith(".cls"):
                    yield _Values(np.array(int(file.read())))
                elif format_of(member.name):
                    yield self._decoded(file.read(), member.name)

    def _decoded(self, data: bytes | mmap.mmap, name: str) -> _Values:
        if data[: len(arrays.SIGNATURE)] == arrays.SIGNATURE:
            return _Values(arrays.view_array(data))
        picture = read_picture(data, self._options, name)
        array = picture.pixels.reshape(arrays.stored_shape(picture.pixels.shape, picture.kind))
        return _Values(array, True, has_bands(picture, array.shape[-1]), picture.white)


def compare_trees(a: str, b: str, tolerance: float, options: ReadOptions, labels: bool = False) -> Comparison:
    if not tolerance >= 0:
        raise PixmillError(f"--tolerance must be 0 or more; got {tolerance:g}")
    first, second = _Tree(a, options, labels), _Tree(b, options, labels)
    if not first.names and not second.names:
        raise PixmillError(f"{redacted(a)}, {redacted(b)}: no images, videos or arrays found")
    pairs = _pair(first, second)
    spare = len(first.spare_tables - pairs.keys()) + len(second.spare_tables - set(pairs.values()))
    found = Comparison(ignored=first.ignored + second.ignored + spare)
    found.only_in_a, found.only_in_b = first.unpaired(pairs), second.unpaired(pairs.values())

    def compare(name: str) -> Difference | Failure:
        by_frame = _is_named_video(name) or _is_named_video(pairs[name])
        try:
            return _compare(
                name, first.samples(name, by_frame), second.samples(pairs[name], by_frame), tolerance
            )
        except Exception as error:
            return Failure(name, explain(error))

    # A store downloads one file at a time.
    is_local = type(first.source) is type(second.source) is FolderSource
    with ThreadPoolExecutor(usable_cores() if is_local else 1) as pool:
        for result in pool.map(compare, pairs):
            if isinstance(result, Failure):
                found.failures.append(result)
                continue
            found.largest = max(found.largest, result.largest)
            if result.largest > tolerance:
                found.different.append(result)
            else:
                found.same += 1
    found.different.sort(key=lambda each: (-each.largest, -each.mean, each.source))
    return found


def _has_pixels(name: str) -> bool:
    return format_of(name) not in (None, CSV) or _is_shard(name)


def _is_table(name: str) -> bool:
    return format_of(name) == CSV and not is_metadata(name)


def _is_shard(name: str) -> bool:
    return name.lower().endswith(".tar")


def _is_named_video(name: str) -> bool:
    format = format_of(name)
    return bool(format and format.video)


def _pair(first: _Tree, second: _Tree) -> dict[str, str]:
    """By name, and what is left by name without the suffix, where that is not ambiguous."""
    if first.source.only and second.source.only:
        return dict(zip(first.names, second.names, strict=False))
    shared = set(first.names) & set(second.names)
    left, right = (
        [name for name in tree.names if name not in shared and not tree.is_note(name)]
        for tree in (first, second)
    )
    claims, others = Counter(map(stem, left + right)), {stem(name): name for name in right}
    renamed = {name: others[stem(name)] for name in left if claims[stem(name)] == 2 and stem(name) in others}
    extended = {name: others[name] for name in left if name in others}  # a.jpg.npy, beside a.png.npy
    pairs = {name: name for name in sorted(shared)} | renamed | extended
    for caption in sorted(first.captions - shared):  # a.jpg.txt follows a.jpg
        image, ending = posixpath.splitext(caption)
        if image in pairs and pairs[image] + ending in second.captions:
            pairs[caption] = pairs[image] + ending
    return pairs


def _compare(name: str, first: Iterator[Sample], second: Iterator[Sample], tolerance: float) -> Difference:
    largest = total = 0.0
    over = count = 0
    for a, b in zip_longest(first, second):
        if a is None or b is None:
            raise PixmillError(f"{'B' if a is None else 'A'} has more frames or samples")
        if isinstance(a, LabelFile) or isinstance(b, LabelFile):
            check_same_labels(name, a, b)
            continue
        ours, theirs = (each.reshape(-1) for each in _alike(a, b))
        if a.cells and b.cells:
            check_same_cells(a.cells, b.cells)
        count += len(ours)
        for start in range(0, len(ours), _BLOCK):
            gaps = _gaps(ours[start : start + _BLOCK], theirs[start : start + _BLOCK])
            largest, total = max(largest, float(gaps.max(initial=0))), total + float(gaps.sum())
            over += int((gaps > tolerance).sum())
    return Difference(name, largest, total / max(count, 1), over / max(count, 1))


def _alike(first: _Values, second: _Values) -> tuple[Array, Array]:
    """Grey is the same as RGB with three equal channels, and no alpha the same as opaque."""
    a, b = first.array, second.array
    if first.is_image and second.is_image and a.dtype != b.dtype:
        raise PixmillError(f"is {a.dtype} in A and {b.dtype} in B; --depth 8 compares them at 8 bits")
    a, b = (each[..., None] if each.ndim == 2 and max(a.ndim, b.ndim) == 3 else each for each in (a, b))
    if first.is_image != second.is_image and a.size == b.size and a.shape[-3:] == b.shape[-3:]:
        return a, b  # an array made under --volume has axes for what a file is read as: frames
    # Of two arrays, only bytes are taken for colours.
    are_colours = a.dtype == np.uint8 or first.is_image or second.is_image
    are_colours &= a.dtype == b.dtype and not first.has_bands and not second.has_bands
    if are_colours and a.ndim > 2 and a.shape[:-1] == b.shape[:-1]:
        counts = {a.shape[-1], b.shape[-1]}
        if len(counts) == 2 and max(counts) <= 4:
            white = first.white or second.white
            return with_channels(a, 4, white), with_channels(b, 4, white)
    if a.shape != b.shape:
        raise PixmillError(f"is {list(a.shape)} in A and {list(b.shape)} in B")
    return a, b


def _gaps(a: Array, b: Array) -> Array:
    """Only where they differ. NaN equals NaN, and is infinitely far from any number."""
    differ = (a != b) & ((a == a) | (b == b))
    gaps = abs(a[differ].astype(np.float64) - b[differ])
    return np.where(np.isnan(gaps), np.inf, gaps)
