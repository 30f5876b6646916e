"""Arguments that are drawn for each sample: `A..B`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..errors import PixmillError
from .values import PerSample, Value, all_values, or_per_sample


@dataclass(frozen=True)
class Bounds:
    """Two ends, between which a step draws by a rule of its own."""

    low: float
    high: float


@dataclass(frozen=True)
class Range(Bounds):
    """A number that is drawn uniformly for each sample. `Range(0.6, 1.4)` is the text `0.6..1.4`."""

    count: int = field(default=0, init=False, repr=False)
    """Of the evenly spaced values that it takes, both ends among them; 0 where it takes any."""


Varying: TypeAlias = float | Range | PerSample[float | Range]
SeveralVarying: TypeAlias = tuple[float | Range, ...] | PerSample[tuple[float | Range, ...]]


def ranged(item: Value, stride: int = 1, count: int = 0) -> Value:
    """Or a range of them.

    Whole numbers are drawn `stride` apart if the ends allow it, and others from `count` values, if any.
    """

    def read(value: Any) -> Any:
        low, high = _ends(item, value)
        if low == high:
            return low
        drawn = Range(low, high)
        apart = 1 if (high - low) % stride else stride
        object.__setattr__(drawn, "count", (high - low) // apart + 1 if isinstance(low, int) else count)
        return drawn

    return Value(f"{item.allowed}, or a range A..B of them", read)


def varying(item: Value, stride: int = 1) -> Value:
    """A number, a range or a `PerSample`: what `Step.drawn` takes."""
    return or_per_sample(ranged(item, stride))


def bounds(item: Value) -> Value:
    return Value(f"{item.allowed}, or a range A..B of them", lambda value: Bounds(*_ends(item, value)))


def numbers_in(value: Any) -> Iterator[Any]:
    """The single numbers, ranges or words in an argument's value."""
    if isinstance(value, PerSample | tuple):
        for each in value.values if isinstance(value, PerSample) else value:
            yield from numbers_in(each)
    else:
        yield value


def ends_in(value: Any) -> list[Any]:
    """The numbers in an argument's value, with both ends of each range."""
    return [end for each in numbers_in(value) for end in terms(each)[:2]]


def has_range(value: Any) -> bool:
    return any(isinstance(each, Bounds) and each.low != each.high for each in numbers_in(value))


def highest(value: Any) -> tuple[Any, ...]:
    """For each of several numbers, the most that any sample takes."""
    lists = all_values(value)
    if len(set(map(len, lists))) != 1:
        raise PixmillError("a PerSample must give each sample equally many numbers")
    return tuple(max(ends_in(column)) for column in zip(*lists, strict=True))


def differs(value: Any) -> bool:
    """By sample."""
    return isinstance(value, PerSample) or has_range(value)


def middle(value: Any) -> Any:
    """Of a range of whole numbers. Any other value stays."""
    return (value.low + value.high) // 2 if isinstance(value, Range) else value


def terms(value: Any) -> Any:
    """The low end, the high end and the count, of a number or a range, or of each of several."""
    if isinstance(value, tuple):
        return list(map(terms, value))
    if isinstance(value, Bounds):
        return value.low, value.high, value.count if isinstance(value, Range) else 0
    return value, value, 0


def _ends(item: Value, value: Any) -> tuple[Any, Any]:
    if isinstance(value, Bounds):
        low, high = map(item.read, (value.low, value.high))
    elif isinstance(value, str) and ".." in value:
        if "..." in value:  # 1...5 could end at 5 or at .5
            raise ValueError(value)
        low, high = map(item.read, value.split(".."))
    else:
        low = high = item.read(value)
    if low > high:
        raise PixmillError(f"a range has its lower end first; write {high:.12g}..{low:.12g}")
    return low, high
