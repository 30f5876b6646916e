"""The kinds of value that arguments take. Each reads both command-line text and Python values."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar, get_args

import numpy as np

from ...kernels.geometry import Border
from ...kernels.levels import PIXEL_TYPES
from ...kernels.resampling import Method
from ...kernels.weights import MAX_SIDE
from ..batch import MAX_LENGTH
from ..errors import PixmillError, unknown

T = TypeVar("T")
Number = TypeVar("Number", int, float)

MAX_CHANNELS = 4096
"""That a list may name."""


@dataclass(frozen=True)
class Value:
    """`read` raises ValueError or TypeError for anything that is not as `allowed` says."""

    allowed: str
    read: Callable[[Any], Any]
    is_per_channel: bool = False
    is_per_sample: bool = False
    separator: str = ","
    """What several numbers are spelled with."""
    words: tuple[str, ...] = ()
    """Those that it takes, for a shell to offer."""


@dataclass(frozen=True, init=False)
class PerSample(Generic[T]):
    """One value for each sample of a call, in the samples' order."""

    values: tuple[T, ...]

    def __init__(self, values: Sequence[T]) -> None:
        object.__setattr__(self, "values", tuple(values))


Numbers: TypeAlias = tuple[float, ...] | PerSample[tuple[float, ...]]
"""One for all channels, or one for each."""


def all_values(value: T | PerSample[T]) -> tuple[T, ...]:
    return value.values if isinstance(value, PerSample) else (value,)


def whole(low: int, high: int) -> Value:
    def read(value: Any) -> int:
        if isinstance(value, bool):  # a mask of bands would pick bands 0 and 1
            raise TypeError(value)
        return _within(int(value) if isinstance(value, str) else operator.index(value), low, high)

    return Value(f"a whole number from {low} to {high}", read)


def number(low: float = -math.inf, high: float = math.inf) -> Value:
    def read(value: Any) -> float:
        return _within(float(value), max(low, -1e38), min(high, 1e38))

    return Value("a number" if math.isinf(low) else f"a number from {low:.10g} to {high:.10g}", read)


def choice(*names: str) -> Value:
    def read(value: Any) -> str:
        name = np.dtype(value).name if isinstance(value, type) else str(value)
        if name.lower() not in names:
            raise unknown("value", name, names)
        return name.lower()

    return Value(" | ".join(names), read, words=names)


def several(item: Value, form: str, most: int = 3, separator: str = ",") -> Value:
    def read(value: Any) -> tuple[Any, ...]:
        parts = re.split(separator, value) if isinstance(value, str) else np.atleast_1d(value).tolist()
        _within(len(parts), 1, most)
        return tuple(item.read(part.strip() if isinstance(part, str) else part) for part in parts)

    return Value(f"{form}, each {item.allowed}", read)


def size(side: Value, axes: int = 3) -> Value:
    form = "N, WxH or WxHxD" if axes == 3 else "N or WxH"
    sides = several(side, form, most=axes, separator="[xX\N{MULTIPLICATION SIGN}]")

    def read(value: Any) -> Any:
        if isinstance(value, str) and (pair := re.fullmatch(r"(\d+)[,:*] ?(\d+)", value)):
            value = f"{pair[1]}x{pair[2]}"
            if pair[1] != pair[2]:  # some libraries put the height first
                raise PixmillError(f"write WxH with the width first, as in {value}; got {pair[0]!r}")
        return sides.read(value)

    return replace(sides, read=read, separator="x")


def per_channel(item: Value) -> Value:
    values = several(item, "one value or one per channel", most=MAX_CHANNELS)
    return Value(values.allowed, values.read, is_per_channel=True)


def or_word(word: str, other: Value) -> Value:
    def read(value: Any) -> Any:
        return word if isinstance(value, str) and value.lower() == word else other.read(value)

    return replace(other, allowed=f"{word}, or {other.allowed}", read=read, words=(word, *other.words))


def or_per_sample(item: Value) -> Value:
    def read(value: Any) -> Any:
        if isinstance(value, PerSample):
            return PerSample([item.read(one) for one in value.values])
        return item.read(value)

    return replace(item, read=read, is_per_sample=True)


def _read_switch(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(word)
    return word in ("true", "yes", "on", "1")


def _read_border(value: Any) -> Any:
    if advice := _OTHER_BORDERS.get(str(value).lower()):
        raise PixmillError(f"unknown value {value!r}; write {advice}")
    return _BORDERS.read(value)


def _within(value: Number, low: float, high: float) -> Number:
    if not low <= value <= high:
        raise ValueError(value)
    return value


SWITCH = Value("true | false", _read_switch, words=("true", "false"))
LENGTH = whole(1, MAX_LENGTH)
SIZE = size(LENGTH)
PLANE_SIZE = size(LENGTH, axes=2)
ANCHOR = several(whole(-1, MAX_SIDE - 1), "X,Y[,Z]")
NUMBERS = or_per_sample(per_channel(number()))
PIXEL_TYPE = choice(*map(str, PIXEL_TYPES))
_BORDERS = choice(*get_args(Border))
_OTHER_BORDERS = {
    "reflect": "reflect1001 for OpenCV's and SciPy's reflect (NumPy's and PyTorch's is reflect101)",
    "symmetric": "reflect1001",
    "circular": "wrap",
    **dict.fromkeys(("replicate", "edge", "nearest"), "clamp"),
    **dict.fromkeys(("zero", "zeros"), "constant"),
}
BORDER = replace(_BORDERS, read=_read_border)
METHOD = choice(*get_args(Method))
