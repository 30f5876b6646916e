"""What a chain and the options mean for each kind of input."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from .chain import Chain
from .codecs.formats import CSV, FORMATS, GIF, JPG, NPY, TIFF, Format, find_format, format_of, split_suffix
from .codecs.jpeg import DEFAULT_QUALITY
from .codecs.picture import Subsampling
from .errors import PixmillError
from .options import Color, Options, Scope
from .steps import Keep, Normalize, Step

GPU_DECODED = "~"
"""Ends the fingerprint of an output that version 0.1 decoded with nvJPEG. --exact makes it again."""

RECIPE_MARK = "r"
"""Sets a fingerprint apart from those of version 1 of the record."""


class Route(NamedTuple):
    """What becomes of the inputs of one format."""

    given: Format
    format: Format
    new_suffix: str | None
    makes_file: bool
    may_make_folder: bool
    recipe: str
    """Changes with all that is done to them, and with nothing else."""
    is_cut: bool = False
    """Whether they become segments, which adds a number to their names."""


class Settings:
    """A checked chain with checked options."""

    def __init__(
        self, chain: Chain, options: Options, keeps_alpha: bool = True, needs_rgb: bool = False
    ) -> None:
        self.chain, self.options = chain, options
        self.copies = options.copies
        """That an input gives. Their names go by the option alone."""
        self.keeps_alpha = keeps_alpha
        """Where the output can hold it. If not, transparent pixels are put over white."""
        is_array = options.pack == "npy"
        self.format = (NPY if is_array else None) if options.format is None else find_format(options.format)
        needs_rgb = needs_rgb or 3 in chain.channel_counts or is_array
        self.color: Color = "rgb" if options.color == "auto" and needs_rgb else options.color
        """`auto` becomes `rgb` for one array of all inputs, and where a step has three per-channel values.

        That leaves alone a picture whose channels are bands.
        """
        self._routes: dict[str, Route | None] = {}
        self._check()

    def _check(self) -> None:
        pack = self.options.pack
        if self.format and self.format.written_as:
            raise PixmillError(
                f"{self.format.name} is read but not written; use --format {self.format.written_as}"
            )
        if pack == "npy" and self.format and self.format != NPY:
            raise PixmillError(
                f"--pack npy cannot hold {self.format.name}; leave out --format. "
                "--per-frame gives each frame of a clip a row"
            )
        if self.options.per_frame and (self.format.video if self.format else self.chain.yields_pictures):
            raise PixmillError("--per-frame writes no video; give a --format such as jpg or npy")
        if self.chain.is_on_points:
            if pack or self.options.names_labels:
                raise PixmillError(
                    "--pack, --labels and --masks are for images; flip:x moves labels with them"
                )
            if self.format:
                raise PixmillError("point files keep their format; leave out --format")
        elif self.format == CSV:
            raise PixmillError("--format csv holds points, not pixels; use --format npy")
        elif self.format not in (None, NPY) and (step := self.chain.tensor_step):
            raise PixmillError(
                f"{step.name} yields a tensor, which --format {self.options.format} "
                "cannot hold; use --format npy"
            )
        for step in self.chain.steps:
            if step.sample_counts():
                raise PixmillError(f"{step.name}: values per sample work in a Pipeline, not on folders")

    @property
    def spares_splits(self) -> bool:
        """Whether inputs for validation or a test get other results."""
        return self.options.augment == "train" and (self.chain.is_random or self.copies > 1)

    @cached_property
    def unaugmented(self) -> "Settings":
        """For those inputs."""
        plain = Settings(self.chain.unaugmented(), self.options, self.keeps_alpha, self.color == "rgb")
        plain.copies = 1
        return plain

    @cached_property
    def keeps_coding(self) -> bool:
        """Whether a JPEG that stays one is spared a second encoding, if reading leaves its pixels alone."""
        is_asked = self.options.quality or self.options.full_chroma
        return not is_asked and all(isinstance(it, Keep) for it in self.chain.steps)

    @property
    def subsampling(self) -> Subsampling:
        return "444" if self.options.full_chroma else "420"

    @property
    def recipe(self) -> str:
        """Of the whole job, whatever its inputs are."""
        recipes = (self._recipe(given, self.format or given) for given in (JPG, FORMATS["mp4"]))
        return RECIPE_MARK + digest(*recipes, *self.options.changed({"whole set"}))

    @property
    def changes_count(self) -> bool:
        """Whether only reading an input tells what its results are."""
        return self.chain.changes_count or bool(self.options.segment)

    @cached_property
    def name_numbers(self) -> int:
        """How many numbers tiles and copies add to a result's name."""
        return 2 * self.chain.tilings + (self.options.copies > 1)

    def route(self, name: str) -> Route | None:
        """None for a file that is no input."""
        suffix = split_suffix(name)[1]
        if suffix not in self._routes:
            self._routes[suffix] = self._route(found) if (found := format_of(name)) else None
        return self._routes[suffix]

    def _route(self, given: Format) -> Route | None:
        if self.chain.is_on_points:
            return (
                Route(given, given, None, True, False, self._recipe(given, given))
                if given in (NPY, CSV)
                else None
            )
        if given == CSV:
            return None
        asked = self.format or (FORMATS.get(given.written_as) if self.chain.yields_pictures else NPY)
        format = asked or given
        holds_clip = format.video or format in (NPY, GIF)
        is_folder = given.video and (self.options.per_frame or not holds_clip)
        return Route(
            given=given,
            format=format,
            new_suffix=asked.suffix if asked else None,
            makes_file=not is_folder,
            may_make_folder=is_folder or (given.frames and not format.frames and not self.options.pack),
            recipe=self._recipe(given, format),
            is_cut=given.video and bool(self.options.segment),
        )

    def _recipe(self, given: Format, format: Format) -> str:
        applies: dict[Scope, bool] = {
            "all": True,
            "lossy output": format.lossy,
            "jpeg output": format == JPG,
            "jpeg input": given == JPG,
            "array input": given in (NPY, TIFF),
            "clips": given.video,
            "random steps": self.chain.is_random,
            "stored pixels": self.options.as_stored,
        }
        has_default = format == JPG and not (given == JPG and self.keeps_coding)
        quality = self.options.quality or (DEFAULT_QUALITY if has_default else None)
        color = self.options.color if given.bands else self.color
        in_effect = replace(self.options, format=format.name, color=color, quality=quality)
        changed = in_effect.changed({scope for scope, is_met in applies.items() if is_met})
        if self.copies != self.options.copies:
            changed["results"] = self.copies
        return RECIPE_MARK + digest(*self.chain.steps, sorted(changed.items()))

    def measuring(self, steps: Sequence[Step]) -> "Settings":
        """For a pass that counts the levels that `steps` give. A last step that normalizes is not applied."""
        if (
            steps
            and isinstance(last := steps[-1], Normalize)
            and (last.yields == "tensor" or last.mean == "auto")
        ):
            steps = [*steps[:-1], *last.prelude()]
        chain = Chain(steps, self.options.volume)
        options = replace(self.options, format="npy", pack=None, classes=None, fail_fast=False)
        return Settings(chain, options, keeps_alpha=self.color == "rgba", needs_rgb=self.color == "rgb")


def digest(*parts: object) -> str:
    return hashlib.blake2b("\n".join(map(str, parts)).encode(), digest_size=8).hexdigest()
