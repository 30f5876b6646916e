"""The steps, one per file, and their text form: `name:key=value:key=value`."""

import re

from ..errors import PixmillError, unknown
from .affine import Affine
from .bands import Bands
from .base import Argument, Step
from .blur import Blur
from .bucket import Bucket
from .clahe import Clahe
from .color import Color
from .coord_flip import CoordFlip
from .crop import Crop
from .crop_mirror_normalize import CropMirrorNormalize
from .equalize import Equalize
from .erase import Erase
from .filter import Filter
from .flip import Flip
from .gaussian import Gaussian
from .gray import Gray
from .guesses import unknown_step
from .invert import Invert
from .keep import Keep
from .letterbox import Letterbox
from .median import Median
from .morphology import Dilate, Erode
from .noise import Noise
from .normalize import Normalize
from .pad import Pad
from .random_crop import RandomCrop
from .ranges import Range
from .rescale import Rescale
from .resize import Resize
from .rotate import Rotate
from .tile import Tile
from .values import PerSample

__all__ = [
    "STEPS",
    "Affine",
    "Argument",
    "Bands",
    "Blur",
    "Bucket",
    "Clahe",
    "Color",
    "CoordFlip",
    "Crop",
    "CropMirrorNormalize",
    "Dilate",
    "Equalize",
    "Erase",
    "Erode",
    "Filter",
    "Flip",
    "Gaussian",
    "Gray",
    "Invert",
    "Keep",
    "Letterbox",
    "Median",
    "Noise",
    "Normalize",
    "Pad",
    "PerSample",
    "RandomCrop",
    "Range",
    "Rescale",
    "Resize",
    "Rotate",
    "Step",
    "Tile",
    "find_step",
    "parse_step",
]


def _kinds_of(base: type[Step]) -> set[type[Step]]:
    return {base}.union(*map(_kinds_of, base.__subclasses__()))


STEPS = sorted(
    (step for step in _kinds_of(Step) - {Step} if "name" in vars(step)), key=lambda step: step.name
)


def find_step(text: str) -> type[Step]:
    """By its name, which arguments may follow."""
    name, _, arguments = text.partition(":")
    by_name = {word: step for step in STEPS for word in (step.name, *step.aliases)}
    if step := by_name.get(_spelling(name)):
        return step
    raise unknown_step(name, arguments, by_name)


def parse_step(text: str) -> Step:
    """The step that `text` describes. Its first argument may go without a key."""
    step, rest = find_step(text.strip()), text.strip().partition(":")[2]
    arguments = {argument.key: argument for argument in step.arguments()}
    given: dict[str, str] = {}
    # Only a colon before a key separates, so that a path may hold one.
    for part in re.split(r":(?=[A-Za-z][\w-]*=)", rest) if rest else []:
        keyed = re.fullmatch(r"([A-Za-z][\w-]*)=(.*)", part, re.DOTALL)
        if not keyed and all(argument.needs_key for argument in arguments.values()):
            raise PixmillError(f"{step.name}: takes no arguments without a key, as in p=0.5; got {rest!r}")
        key, value = keyed.groups() if keyed else (next(iter(arguments)), part)
        if not (argument := arguments.get(_spelling(key))):
            raise PixmillError(f"{step.name}: {unknown('argument', key, arguments)}")
        if argument.attribute in given:
            raise PixmillError(f"{step.name}: {argument.key} is given twice")
        given[argument.attribute] = value
    for argument in arguments.values():
        if argument.is_required and argument.attribute not in given:
            raise PixmillError(f"{step.name}: {argument.key} is required, as in {step.example}")
    return step(**given)


def _spelling(word: str) -> str:
    return word.lower().replace("_", "-")
