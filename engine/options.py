"""The options of a run. Each is declared once: its field drives the command line, recipes and `run()`.

The command line imports this to show its help, so it imports nothing heavy.
"""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

from .errors import PixmillError, unknown
from .parts import Part

Color: TypeAlias = Literal["auto", "rgb", "gray", "rgba"]
Scope: TypeAlias = Literal[
    "all",
    "lossy output",
    "jpeg output",
    "jpeg input",
    "array input",
    "clips",
    "random steps",
    "stored pixels",
    "whole set",
]
"""The inputs whose outputs an option changes, and which a rerun with another value does again."""

MAX_PIXELS = 500_000_000
LAYOUTS = ("hwc", "chw", "fhwc", "fchw", "cfhw", "dhwc", "cdhw", "fdhwc", "fcdhw", "cfdhw")
_DEVICES = ("auto", "cpu", "gpu", "cuda")


class Type(NamedTuple):
    """What an option takes. `read` returns None for anything that is not as `allowed` says."""

    typed: Any
    """What the command line parses it as."""
    allowed: str
    read: Callable[[Any], Any]


def _whole(low: int, high: int) -> Type:
    def read(value: Any) -> int | None:
        return value if type(value) is int and low <= value <= high else None

    return Type(int, f"a whole number from {low} to {high}", read)


def _number(allowed: str, fits: Callable[[float], bool]) -> Type:
    return Type(
        float, allowed, lambda value: float(value) if type(value) in (int, float) and fits(value) else None
    )


def _one_of(what: str, names: Sequence[str]) -> Type:
    def read(value: Any) -> Any:
        if value not in names:
            raise unknown(what, str(value), names)
        return value

    return Type(str, " or ".join(names), read)


def _read_path(value: Any) -> str | None:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else None


def _read_paths(value: Any) -> tuple[str | None, ...] | None:
    paths = tuple(map(_read_path, value if isinstance(value, list | tuple) else [value]))
    return None if None in paths else tuple(dict.fromkeys(filter(None, paths)))


def _read_shares(value: Any) -> tuple[float, ...] | None:
    """Percentages, or fractions of 1."""
    try:
        parts = re.split("[,/:]", value.replace("%", "")) if isinstance(value, str) else value
        shares = tuple(map(float, parts))
    except (TypeError, ValueError):
        return None
    is_whole = any(abs(sum(shares) / whole - 1) < 0.011 for whole in (1, 100))
    is_fit = len(shares) in (2, 3) and is_whole and min(shares) >= 0 and shares[0] > 0
    return shares if is_fit or not shares else None


_SHARES = Type(str, "two or three shares that add up to 100, as in 80,10,10", _read_shares)
_FLAG = Type(bool, "true or false", lambda value: value if isinstance(value, bool) else None)
_TEXT = Type(str, "text", lambda value: value if isinstance(value, str) else None)
_PATH = Type(str, "text", _read_path)
_PATHS = Type(list[str], "text, or a list of texts", _read_paths)
_RATE = _number("a number above 0", lambda value: 0 < value < math.inf)
_SHARE = _number("a number from 0 to 1", lambda value: 0 <= value <= 1)


class Option(NamedTuple):
    type: Type
    metavar: str
    meaning: str
    changes: Scope | None


def _option(default: Any, type: Type, metavar: str, meaning: str, changes: Scope | None = None) -> Any:
    return field(default=default, metadata={"option": Option(type, metavar, meaning, changes)})


def _flag(meaning: str, changes: Scope | None = None) -> Any:
    return _option(False, _FLAG, "", meaning, changes)


@dataclass(frozen=True)
class Options:
    """Labels and packs add the options that are theirs to their own versions; see `changes` for the rest."""

    device: str = _option("auto", _TEXT, "auto|cpu|gpu|gpu:N", "auto takes a GPU if one is usable.")
    format: str | None = _option(
        None, _TEXT, "jpg|png|webp|tiff|npy|mp4|...", "By default the input's own.", "all"
    )
    quality: int | None = _option(
        None, _whole(1, 100), "N", "1 to 100, for lossy formats. JPEG defaults to 90.", "lossy output"
    )
    full_chroma: bool = _flag("Write JPEG in 4:4:4, not 4:2:0.", "jpeg output")
    color: Color = _option(
        "auto", _one_of("color", get_args(Color)), "auto|rgb|gray|rgba", "auto keeps grey and alpha.", "all"
    )
    volume: bool = _flag("Pages, frames or an array's first axis are depth.", "all")
    layout: str | None = _option(
        None,
        _one_of("layout", LAYOUTS),
        "chw|fchw|cdhw|...",
        "The axes of .npy inputs, and of TIFFs that name none.",
        "array input",
    )
    depth: int | None = _option(
        None, Type(int, "8", _whole(8, 8).read), "8", "Scale deeper pixels to 8 bits as they are read.", "all"
    )
    as_stored: bool = _flag("Apply neither orientation nor colour profile.", "all")
    keep_metadata: bool = _flag("Carry EXIF and XMP.", "all")
    every: int = _option(1, _whole(1, 10**9), "N", "Keep every Nth video frame.", "clips")
    fps: float | None = _option(None, _RATE, "F", "Keep F video frames a second.", "clips")
    frames: int | None = _option(
        None, _whole(1, 10**6), "N", "Keep N evenly spaced frames of each clip or segment.", "clips"
    )
    segment: float | None = _option(None, _RATE, "SECONDS", "Cut each clip into parts so long.", "clips")
    per_frame: bool = _flag("Each frame of a clip is an array of its own, or a row of a pack.", "clips")
    include: tuple[str, ...] = _option((), _PATHS, "GLOB", "Take only inputs that match. May be repeated.")
    exclude: tuple[str, ...] = _option((), _PATHS, "GLOB", "Leave out inputs that match. May be repeated.")
    files_from: str | None = _option(None, _PATH, "FILE", "Take only the inputs that it lists; - is stdin.")
    labels: tuple[str, ...] = _option(
        (),
        _PATHS,
        "auto|none|yolo|voc|labelme|dota|FILE",
        "The labels that follow the pixels. May be repeated.",
    )
    labels_to: str | None = _option(
        None,
        _one_of("--labels-to", ("yolo", "coco", "voc")),
        "yolo|coco|voc",
        "Write the labels in this format, laid out for its trainers.",
    )
    masks: tuple[str, ...] = _option(
        (), _PATHS, "DIR|PATTERN|none", "Where the class masks are. May be repeated."
    )
    mask_fill: int = _option(
        0, _whole(-(2**31), 2**31 - 1), "N", "The class of a mask's padding. 0 by default."
    )
    min_visible: float = _option(
        0.1, _SHARE, "F", "Drop objects with less of their area left. 0.1 by default."
    )
    drawn_on: str | None = _option(
        None,
        _one_of("--drawn-on", ("upright", "stored")),
        "upright|stored",
        "Labels were drawn after, or before, the EXIF turn.",
        "stored pixels",
    )
    pack: str | None = _option(
        None, _one_of("pack", ("npy", "tar")), "npy|tar", "One array, or WebDataset shards."
    )
    classes: str | None = _option(None, _PATH, "FILE", "The class numbers: an index.json, or a list.")
    class_map: str | None = _option(None, _PATH, "FILE", "Rename, merge or drop classes: `cat: animal`.")
    seed: int = _option(
        0, _whole(-(2**63), 2**64), "N", "Decides the random choices. 0 by default.", "random steps"
    )
    copies: int = _option(1, _whole(1, 10_000), "N", "Write N random variants of each input.", "all")
    augment: str = _option(
        "train",
        _one_of("--augment", ("train", "all")),
        "train|all",
        "The splits that get random steps and copies.",
        "whole set",
    )
    dedupe: bool = _flag("Of each group of duplicates, keep the largest.")
    split: tuple[float, ...] = _option(
        (), _SHARES, "80,10,10", "Deal the inputs out to DST/train, DST/val and DST/test."
    )
    exact: bool = _flag("Decode JPEG on the CPU, even with a GPU.")
    draft: bool = _flag("Let JPEG decode smaller before a shrinking resize.", "jpeg input")
    report: str | None = _option(None, _PATH, "FILE", "Write a line of JSON for each input.")
    dry_run: bool = _flag("Show the outputs and passes; write nothing.")
    overwrite: bool = _flag("Replace files that this job did not write.")
    prune: bool = _flag("Remove outputs whose input has gone.")
    fail_fast: bool = _flag("Stop at the first failure.")
    workers: int | None = _option(
        None, _whole(1, 1024), "N", "Worker processes; by default one for each core."
    )
    max_pixels: int = _option(
        MAX_PIXELS, _whole(1, 2**57), "N", "Refuse larger frames. 500 million by default."
    )
    shard: str = _option("0/1", _TEXT, "I/N", "Do part I (from 0) of N.")
    ray: str | None = _option(None, _TEXT, "local|ADDRESS", "Run on Ray: every GPU, every node.")

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """None stands for an option's default, and NumPy's scalars for Python's."""
        for name in given:
            if name not in OPTIONS:
                raise unknown("option", name, OPTIONS)
        if len(choices := [spelled(name) for name in ("every", "fps", "frames") if given.get(name)]) > 1:
            raise PixmillError(f"give {choices[0]} or {choices[1]}, not both")
        values = {name: _read(name, value) for name, value in given.items() if value is not None}
        values["volume"] = means_volumes(values.get("layout"), values.get("volume", False))
        return cls(**values)

    def __post_init__(self) -> None:
        if self.pack == "npy" and self.names_labels:
            raise PixmillError(
                "--pack npy holds a class for each image, and no boxes or masks; use --pack tar"
            )
        if self.part.parts > 1 and self.pack:
            raise PixmillError("--shard cannot split a pack, which all inputs go into; use --ray")
        if self.classes and not self.pack and self.labels_to not in ("yolo", "coco"):
            raise PixmillError(
                "--classes numbers the classes of a pack or of converted labels; "
                "add --pack, or --labels-to yolo or coco"
            )
        if self.ray is not None:
            self._check_ray()
        if self.report and "://" in self.report:
            raise PixmillError("--report is written on this machine; name a file, not a URL")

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

    @property
    def names_labels(self) -> bool:
        return bool(self.labels_to or {each.lower() for each in self.labels + self.masks} - {"auto", "none"})

    @property
    def shares(self) -> tuple[float, ...]:
        """Of training, validation and the test, as fractions of 1."""
        return tuple(round(each / sum(self.split), 12) for each in (*self.split, 0)[:3]) if self.split else ()

    @property
    def part(self) -> Part:
        return Part.parse(self.shard)

    def changed(self, scopes: set[Scope]) -> dict[str, Any]:
        """Those that matter in these scopes. Defaults are left out, so that a new option redoes nothing."""
        return {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if OPTIONS[each.name].changes in scopes and getattr(self, each.name) != each.default
        }


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Options)}


def means_volumes(layout: str | None, volume: bool) -> bool:
    """A layout with a depth says so by itself."""
    if volume and layout and "d" not in layout:
        raise PixmillError(f"the layout {layout} has no depth; volumes are dhwc, cdhw or fdhwc")
    return volume or "d" in (layout or "")


def spelled(name: str) -> str:
    """As on the command line."""
    return f"--{name.replace('_', '-')}"


def _read(name: str, given: Any) -> Any:
    type = OPTIONS[name].type
    value = type.read(given.item() if getattr(given, "shape", None) == () else given)
    if value is None:
        raise PixmillError(f"{spelled(name)} must be {type.allowed}; got {given!r}")
    return value
