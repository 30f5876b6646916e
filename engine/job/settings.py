"""The options of a run, and what follows from them for each kind of input."""

import hashlib
import math
import os
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from ..chain import Chain
from ..errors import PixmillError, unknown
from ..media.formats import CSV, GIF, JPG, NPY, Format, find_format, format_of
from ..media.jpeg import DEFAULT_QUALITY, Subsampling
from ..media.picture import MAX_PIXELS, Color
from ..steps import Flip, Step
from .remote.urls import is_url
from .shards import Shard

GPU_DECODED = "~"
"""Ends the fingerprint of an output whose JPEG input the GPU decoded, which --exact does not accept."""

_RANGES = {
    "quality": (1, 100),
    "every": (1, 10**9),
    "seed": (-(2**63), 2**64),
    "copies": (1, 10_000),
    "mask_fill": (-(2**31), 2**31 - 1),
    "workers": (1, 1024),
    "max_pixels": (1, 2**57),
}
_DEVICES = ("auto", "cpu", "gpu", "cuda")
_PACKS = ("npy", "tar")
_PATHS = ("report", "labels", "masks")
_LOSSLESS = ("png", "tiff", "bmp", "gif", "npy", "csv")


@dataclass(frozen=True)
class Options:
    """As on the command line; docs/run.md explains each."""

    device: str = "auto"
    format: str | None = None
    quality: int | None = None
    full_chroma: bool = False
    color: Color = "auto"
    volume: bool = False
    every: int | None = None
    fps: float | None = None
    labels: str | os.PathLike[str] | None = None
    masks: str | os.PathLike[str] | None = None
    mask_fill: int = 0
    pack: str | None = None
    seed: int = 0
    copies: int = 1
    exact: bool = False
    draft: bool = False
    report: str | os.PathLike[str] | None = None
    dry_run: bool = False
    overwrite: bool = False
    prune: bool = False
    fail_fast: bool = False
    workers: int | None = None
    max_pixels: int = MAX_PIXELS
    shard: str = "0/1"
    ray: str | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in given.keys() - known:
            raise unknown("option", name, known)
        return cls(**{name: _plain(value) for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and (allowed := _fault(field.name, value, field.default)):
                raise PixmillError(f"--{field.name.replace('_', '-')} must be {allowed}; got {value!r}")
        if self.color not in get_args(Color):
            raise unknown("color", self.color, get_args(Color))
        if self.every and self.fps:
            raise PixmillError("give --every or --fps, not both")
        self._check_wholes(Shard.parse(self.shard))
        if self.ray is not None:
            self._check_ray()
        if self.report is not None and is_url(os.fspath(self.report)):
            raise PixmillError("--report is written on this machine; name a file, not a URL")

    def _check_wholes(self, shard: Shard) -> None:
        """A pack and a COCO file are each made from all the inputs."""
        if self.pack not in (None, *_PACKS):
            raise unknown("pack", str(self.pack), _PACKS)
        if self.pack == "npy" and (self.labels or self.masks):
            raise PixmillError(
                "--pack npy holds a class for each image, and no boxes or masks; use --pack tar"
            )
        if shard.parts > 1 and (self.pack or self.is_coco):
            whole = "a pack" if self.pack else "a COCO file"
            raise PixmillError(f"--shard cannot split {whole}, which all inputs go into; use --ray")

    @property
    def is_coco(self) -> bool:
        return os.fspath(self.labels or "").lower().endswith(".json")

    @property
    def subsampling(self) -> Subsampling:
        return "444" if self.full_chroma else "420"

    def _check_ray(self) -> None:
        if not self.ray:
            raise PixmillError("--ray is empty; give local, or a cluster's address")
        if ":" in self.device:
            raise PixmillError(
                f"--ray shares out the GPUs itself; use --device gpu in place of {self.device}, "
                "and CUDA_VISIBLE_DEVICES to leave some out"
            )
        if self.device.lower() not in _DEVICES:
            raise unknown("device", self.device, _DEVICES)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _fault(name: str, value: Any, default: Any) -> str | None:
    """What the option takes, if `value` is something else."""
    if isinstance(default, bool):
        return None if isinstance(value, bool) else "true or false"
    if name in _RANGES:
        low, high = _RANGES[name]
        return None if type(value) is int and low <= value <= high else f"a whole number from {low} to {high}"
    if name == "fps":
        return None if type(value) in (int, float) and 0 < value < math.inf else "a number above 0"
    return None if isinstance(value, str | os.PathLike if name in _PATHS else str) else "text"


class Route(NamedTuple):
    """What becomes of the inputs of one format."""

    kind: str
    """The name of their task."""
    format: Format
    new_suffix: str | None
    makes_file: bool
    may_make_folder: bool
    fingerprint: str
    """Changes with everything that changes their outputs, and with nothing else."""


class Settings:
    """A checked chain with checked options."""

    def __init__(self, chain: Chain, options: Options) -> None:
        self.chain, self.options = chain, options
        is_array = options.pack == "npy"
        self.format = (NPY if is_array else None) if options.format is None else find_format(options.format)
        needs_rgb = 3 in chain.channel_counts or is_array
        self.color: Color = "rgb" if options.color == "auto" and needs_rgb else options.color
        """`auto` becomes `rgb` for one array of all inputs, and where a step has three per-channel values."""
        self._routes: dict[str, Route | None] = {}
        self._check()

    def _check(self) -> None:
        pack = self.options.pack
        if pack and self.format and (self.format.video or (pack == "npy" and self.format != NPY)):
            raise PixmillError(f"--pack {pack} cannot hold {self.format.name}; leave out --format")
        if self.chain.is_on_points:
            if pack or self.options.labels or self.options.masks:
                raise PixmillError(
                    "--pack, --labels and --masks are for images; flip:x moves labels with them"
                )
            if self.format:
                raise PixmillError("point files keep their format; leave out --format")
        elif self.format == CSV:
            raise PixmillError("--format csv holds points, not pixels; use --format npy")
        elif self.format not in (None, NPY) and not self.chain.yields_pictures:
            raise PixmillError(
                f"{self.chain.steps[-1].name} yields a tensor, which --format {self.options.format} "
                "cannot hold; use --format npy"
            )
        for step in self.chain.steps:
            if step.sample_counts():
                raise PixmillError(f"{step.name}: values per sample work in a Pipeline, not on folders")

    @property
    def is_random(self) -> bool:
        return any(map(_is_random, self.chain.steps))

    def route(self, name: str) -> Route | None:
        """None for a file that is no input."""
        suffix = name[name.rfind(".") :]
        if suffix not in self._routes:
            self._routes[suffix] = self._route(found) if (found := format_of(suffix)) else None
        return self._routes[suffix]

    def _route(self, given: Format) -> Route | None:
        if self.chain.is_on_points:
            fingerprint = digest(*self.chain.steps, self.options.copies)
            return Route("points", given, None, True, False, fingerprint) if given in (NPY, CSV) else None
        if given == CSV:
            return None
        asked = self.format or (None if self.chain.yields_pictures else NPY)
        format = asked or given
        is_folder = given.video and not format.video and format not in (NPY, GIF)
        return Route(
            kind="clips" if given.video else "stills",
            format=format,
            new_suffix=asked.suffix if asked else None,
            makes_file=not is_folder,
            may_make_folder=is_folder or (given.frames and not format.frames and not self.options.pack),
            fingerprint=self._fingerprint(given, format),
        )

    def _fingerprint(self, given: Format, format: Format) -> str:
        options = self.options
        quality = options.quality or (DEFAULT_QUALITY if format == JPG else None)
        return digest(
            *self.chain.steps,
            format.name,
            self.color,
            options.volume,
            options.copies,
            None if format.name in _LOSSLESS else quality,
            options.full_chroma and format == JPG,
            options.seed if self.is_random else None,
            options.draft and given == JPG,
            (options.every or 1, float(options.fps or 0)) if given.video else None,
        )


def _is_random(step: Step) -> bool:
    return 0 < step.p < 1 if isinstance(step, Flip) else "=random" in str(step)


def digest(*parts: object) -> str:
    return hashlib.blake2b("\n".join(map(str, parts)).encode(), digest_size=8).hexdigest()
