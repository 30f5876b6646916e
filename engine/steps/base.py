"""What all steps share. A step is declared once: its fields drive parsing, checking and help."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import DType, store
from ..batch import Batch
from ..errors import PixmillError, naming
from .values import Numbers, PerSample, Value

T = TypeVar("T")
Yield: TypeAlias = Literal["picture", "tensor"] | None


def argument(value: Value, meaning: str, *, default: Any = MISSING) -> Any:
    """Declare a step's field. Without a default it is required."""
    return field(default=default, metadata={"value": value, "meaning": meaning})


@dataclass(frozen=True)
class Argument:
    """A step's field, as the command line knows it."""

    attribute: str
    value: Value
    meaning: str
    default: Any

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
            case (tuple(), *_):
                return "/".join(map(self.spell, value))
            case tuple():
                return ("x" if self.key == "size" else ",").join(map(self.spell, value))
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
    def arguments(cls) -> list[Argument]:
        return [Argument(f.name, f.metadata["value"], f.metadata["meaning"], f.default) for f in fields(cls)]

    @classmethod
    def description(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "")

    def check(self) -> None:
        """Refuse arguments that contradict each other."""

    def apply(self, batch: Batch) -> Batch:
        """The batch with this step's operations added. Raises PixmillError if it does not fit a sample."""
        raise NotImplementedError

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
        """Only then may it call `batch.uniform`."""
        return False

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
            _check_levels(values, dtype)
        fill = store(np.tile(for_channels("fill", values, batch.bands), batch.times), dtype)
        if batch.alpha and alpha is not None and len(values) == 1:
            fill[-1] = alpha
        return fill

    return by_row(batch, given, levels)


def _check_levels(values: Sequence[float], dtype: DType) -> None:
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
