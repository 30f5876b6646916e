"""What all steps share. A step is declared once: its fields drive parsing, checking and help."""

import hashlib
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cache, cached_property, lru_cache
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import DType, store
from ...kernels.ops import sometimes
from ..batch import Batch, Draws
from ..errors import PixmillError, naming
from .ranges import Bounds, Range, has_range, numbers_in, terms
from .values import Numbers, PerSample, Value, all_values, number, or_per_sample

T = TypeVar("T")
Yield: TypeAlias = Literal["picture", "tensor"] | None


def argument(value: Value, meaning: str, *, default: Any = MISSING, needs_key: bool = False) -> Any:
    """Declare a step's field. Without a default it is required."""
    return field(default=default, kw_only=needs_key, metadata={"value": value, "meaning": meaning})


@dataclass(frozen=True)
class Argument:
    """A step's field, as the command line knows it."""

    attribute: str
    value: Value
    meaning: str
    default: Any
    needs_key: bool

    @property
    def key(self) -> str:
        return self.attribute.replace("_", "-")

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    def spell(self, value: Any) -> str:
        """A value as it is typed; arrays, which cannot be, by shape and content hash."""
        match value:
            case bool():
                return str(value).lower()
            case float():
                return repr(value).removesuffix(".0")
            case Bounds(low, high):
                return self.spell(low) if low == high else f"{self.spell(low)}..{self.spell(high)}"
            case (tuple(), *_):
                return "/".join(map(self.spell, value))
            case tuple():
                return self.value.separator.join(map(self.spell, value))
            case PerSample():
                return ";".join(map(self.spell, value.values))
            case np.ndarray():
                return f"{self.spell(value.shape[::-1])}#{hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
        return str(value)


@dataclass(frozen=True, eq=False)
class Step:
    """One operation of a chain. Fields take Python values or the command line's text."""

    name: ClassVar[str] = "step"
    aliases: ClassVar[tuple[str, ...]] = ()
    example: ClassVar[str]

    def __post_init__(self) -> None:
        with naming(self.name):
            for declared in self.arguments():
                self._read(declared)
            self.check()

    def _read(self, declared: Argument) -> None:
        given = getattr(self, declared.attribute)
        if given is None and declared.default is None:
            return
        if isinstance(given, PerSample) and not declared.value.is_per_sample:
            raise PixmillError(f"{declared.key} cannot be a PerSample; give one value for all samples")
        try:
            with naming(declared.key):
                object.__setattr__(self, declared.attribute, declared.value.read(given))
        except (ValueError, TypeError):
            raise PixmillError(f"{declared.key} must be {declared.value.allowed}; got {given!r}") from None

    @classmethod
    @cache
    def arguments(cls) -> Sequence[Argument]:
        return [
            Argument(
                each.name,
                each.metadata["value"],
                each.metadata["meaning"],
                each.default,
                each.kw_only is True,
            )
            for each in sorted(fields(cls), key=lambda each: each.kw_only is True)
        ]

    @classmethod
    def description(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "")

    def check(self) -> None:
        """Refuse arguments that contradict each other."""

    def apply(self, batch: Batch) -> Batch:
        """The batch with this step's operations added. Raises PixmillError if it does not fit a sample."""
        raise NotImplementedError

    def run(self, batch: Batch, salt: int) -> Batch:
        """`apply`, with the draws that belong to its place in a chain, and a note of them."""
        if not self.is_random:
            return self.apply(replace(batch, salt=None))
        batch = replace(batch, salt=salt, draws=(*batch.draws, Draws(self.name, {})))
        drawn = {each.key: self.drawn(batch, each.attribute) for each in self._ranged}
        return self.apply(batch.noting({key: _bare(column) for key, column in drawn.items()}))

    def drawn(self, batch: Batch, attribute: str) -> Array:
        """Each row's value of an argument that may be a range: `[N]`, or `[N, K]` for K numbers."""
        value = getattr(self, attribute)
        low, high, count = np.moveaxis(by_row(batch, value, terms), -1, 0)
        shape = len(batch), *low.shape[isinstance(value, PerSample) :]
        if not has_range(value):
            return np.broadcast_to(low, shape)
        shares = batch.uniforms(attribute, math.prod(shape[1:])).reshape(shape)
        shares = np.where(count, np.floor(shares * count) / np.maximum(count - 1, 1), shares)
        values: Array = np.minimum(low + (high - low) * shares, high)
        return np.rint(values).astype(low.dtype) if low.dtype.kind == "i" else values

    @cached_property
    def _ranged(self) -> list[Argument]:
        values = ((each, numbers_in(getattr(self, each.attribute))) for each in self.arguments())
        return [each for each, numbers in values if any(isinstance(number, Range) for number in numbers)]

    def unaugmented(self) -> list["Step"]:
        """What a validation set gets in place of a random step: nothing, unless it sets the size."""
        return []

    @property
    def yields(self) -> Yield:
        """A tensor is written as .npy, and a picture in its input's format. None leaves that as it was."""
        return None

    @property
    def must_be_last(self) -> bool:
        return False

    @property
    def needs_volume(self) -> bool:
        return False

    @property
    def may_mirror(self) -> bool:
        """Whether left and right may change places."""
        return False

    @property
    def may_move(self) -> bool:
        """Whether a position may change. If so, labels that cannot follow are refused."""
        return True

    @property
    def may_cut(self) -> bool:
        """Whether part of the picture may be lost."""
        return False

    @property
    def is_random(self) -> bool:
        """Only then may it call `batch.uniform`. A range makes it so."""
        return any(has_range(getattr(self, each.attribute)) for each in self.arguments())

    @property
    def changes_count(self) -> bool:
        """Whether an input may give more results than one, or none."""
        return False

    @property
    def needs_pixels(self) -> bool:
        """Whether it calls `batch.compute`."""
        return False

    @property
    def needs_labels(self) -> bool:
        """Whether it calls `batch.find_objects`."""
        return False

    def check_for_volumes(self) -> None:
        """Refuse arguments that fit no volume."""

    def channel_counts(self) -> set[int]:
        """The lengths of the lists that give one value per channel."""
        values = (getattr(self, each.attribute) for each in self.arguments() if each.value.is_per_channel)
        return {len(value) for value in values if isinstance(value, tuple) and len(value) > 1}

    def sample_counts(self) -> set[int]:
        """The lengths of the lists that give one value per sample."""
        values = (getattr(self, each.attribute) for each in self.arguments())
        return {len(value.values) for value in values if isinstance(value, PerSample)}

    def __str__(self) -> str:
        """The step with the arguments that differ from their defaults. Equal text means equal results."""
        words = [self.name]
        for declared in self.arguments():
            text = declared.spell(getattr(self, declared.attribute))
            if declared.is_required or text != declared.spell(declared.default):
                words.append(f"{declared.key}={text}")
        return ":".join(words)


CHANCE = or_per_sample(number(0, 1))


@dataclass(frozen=True, eq=False)
class SameSize(Step):
    """A step that keeps the size, and so can leave some samples out. Its `apply` need not know of that."""

    chance_draw: ClassVar[int | str] = "p"

    p: float | PerSample[float] = argument(CHANCE, "The chance that it applies.", default=1, needs_key=True)

    @property
    def is_random(self) -> bool:
        return self._is_by_chance or super().is_random

    @property
    def _is_by_chance(self) -> bool:
        return any(0 < p < 1 for p in all_values(self.p))

    def run(self, batch: Batch, salt: int) -> Batch:
        done = super().run(batch, salt)
        if self.p == 1:
            return done
        _check_alike(batch, done)
        luck = done.uniform(self.chance_draw) if self._is_by_chance else np.zeros(len(batch))
        chosen = luck < by_row(batch, self.p)
        draws = (*batch.draws, *(own._replace(chosen=chosen) for own in done.draws[len(batch.draws) :]))
        result = replace(done, ops=batch.ops, forms=batch.forms, draws=draws)
        for op in done.ops[len(batch.ops) :]:
            result = result.then(sometimes(op, chosen, result.form))
        return result


class Unmoving(SameSize):
    """A step that changes values alone. No pixel changes place, so any label stays valid."""

    @property
    def may_move(self) -> bool:
        return False


def _check_alike(before: Batch, after: Batch) -> None:
    """The samples that a step leaves out stay in one batch with the others."""
    changes = {
        "type": before.form.dtype != after.form.dtype,
        "channels": (before.channels, before.alpha) != (after.channels, after.alpha),
        "white or no-data": (before.full_white, _nodata(before)) != (after.full_white, _nodata(after)),
    }
    if changed := next(filter(changes.get, changes), None):
        raise PixmillError(f"p needs a result like its input, but this changes the {changed}; leave p out")


def _nodata(batch: Batch) -> str | None:
    """As text, so that NaN equals NaN."""
    return None if batch.nodata is None else str(float(batch.nodata))


def _bare(column: Array) -> Array:
    """A list of one number is that number."""
    return column[:, 0] if column.shape[1:] == (1,) else column


def zyx(values: Sequence[T], depth: T) -> tuple[T, T, T]:
    """`X`, `X,Y` or `X,Y,Z` in array order. One value serves x and y; without a third, z is `depth`."""
    return values[2] if len(values) == 3 else depth, values[min(1, len(values) - 1)], values[0]


def by_row(batch: Batch, value: T | PerSample[T], convert: Callable[[T], Any] = np.asarray) -> Array:
    """The value as an array, which for a `PerSample` has an axis of rows in front."""
    if isinstance(value, PerSample):
        return np.array([convert(value.values[place]) for place in batch.rows.inputs.tolist()])
    return np.asarray(convert(value))


def black_level(dtype: DType) -> int:
    return 0 if dtype.kind == "f" else int(np.iinfo(dtype).min)


def fill_for(batch: Batch, given: Numbers, alpha: float | None = None, saturates: bool = False) -> Array:
    """One for each channel, in the pixels' own type. `alpha` is for that channel, if one value is given."""
    dtype = batch.form.dtype

    def levels(values: Sequence[float]) -> Array:
        if not saturates:
            _check_levels(tuple(values), dtype)
        fill = store(np.tile(for_channels("fill", values, batch.bands), batch.times), dtype)
        if batch.alpha and alpha is not None and len(values) == 1:
            fill[-1] = alpha
        return fill

    return by_row(batch, given, levels)


def margin_fill(batch: Batch, given: Numbers | None) -> Array:
    """For where nothing of the input lies. Unless one is given, that is no-data, transparent, or 0."""
    return fill_for(batch, given or (batch.nodata or 0,), alpha=batch.full_white if given else 0)


@lru_cache
def _check_levels(values: tuple[float, ...], dtype: DType) -> None:
    stored = store(np.array(values), dtype)
    if dtype.kind == "f":
        fits = np.array_equal(np.isinf(stored), np.isinf(values))
        allowed = f"from {np.finfo(dtype).min:g} to {np.finfo(dtype).max:g}"
    else:
        fits = np.array_equal(stored, values)
        allowed = f"whole numbers from {np.iinfo(dtype).min} to {np.iinfo(dtype).max}"
    if not fits:
        got = ",".join(f"{value:.12g}" for value in values)
        raise PixmillError(f"fill must be {allowed} for {dtype} pixels; got {got}")


def for_channels(key: str, values: Sequence[float], channels: int) -> Array:
    if len(values) not in (1, channels):
        raise PixmillError(
            f"{key} has {len(values)} values, but there must be 1 or one per channel ({channels})"
        )
    return np.broadcast_to(values, channels)
