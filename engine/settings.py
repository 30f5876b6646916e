"""What a chain and the options mean for each kind of input."""

import hashlib
from typing import NamedTuple

from .chain import Chain
from .codecs.formats import CSV, GIF, JPG, NPY, Format, find_format, format_of
from .codecs.jpeg import DEFAULT_QUALITY, Subsampling
from .errors import PixmillError
from .options import Color, Options
from .steps import Flip, Step

GPU_DECODED = "~"
"""Ends the fingerprint of an output whose JPEG input the GPU decoded, which --exact does not accept."""

_LOSSLESS = ("png", "tiff", "bmp", "gif", "npy", "csv")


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
    def subsampling(self) -> Subsampling:
        return "444" if self.options.full_chroma else "420"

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
