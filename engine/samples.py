"""What is known of a batch without its pixels: all that steps need in order to plan their work."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..kernels.geometry import Array, Integers, Triples
from ..kernels.ops import UINT8
from .errors import PixmillError

Kind: TypeAlias = Literal["image", "frames", "volume"]
Seeds: TypeAlias = NDArray[np.uint64]

AXIS_LETTERS: dict[Kind, str] = {"image": "hwc", "frames": "fhwc", "volume": "dhwc"}


@dataclass(frozen=True, eq=False)
class Samples:
    """Samples of one kind and channel count, of any sizes."""

    sizes: Triples
    channels: int
    kind: Kind
    seeds: Seeds
    """Every random choice for a sample follows from its seed."""
    alpha: bool = False
    """Whether the last channel is an image file's transparency."""
    positions: Integers | None = None
    """Each sample's place in the caller's list, for arguments given per sample."""
    dtype: np.dtype[Any] = UINT8
    layout: str | None = None
    """The order of the axes, where a step asked for one."""

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def is_picture(self) -> bool:
        """Whether an image file can hold these samples."""
        return self.dtype == UINT8 and self.layout in (None, AXIS_LETTERS[self.kind]) and self.channels <= 4

    def uniform(self, draw: int) -> Array:
        """The `draw`th random number in [0, 1) of each sample."""
        return (mix(self.seeds, draw) >> np.uint64(11)) / 2**53

    def each(self, value: Any) -> Array:
        """One `(z, y, x)` for every sample."""
        return np.broadcast_to(value, self.sizes.shape)


def interpret_array(shape: tuple[int, ...], dtype: Any, volume: bool) -> tuple[Kind, tuple[int, ...]]:
    """What a plain array holds, and its shape as `[D, H, W, C]`."""
    if dtype == UINT8 and 0 not in shape:
        match len(shape), volume:
            case 2, False:
                return "image", (1, *shape, 1)
            case 3, False:
                return "image", (1, *shape)
            case 3, True:
                return "volume", (*shape, 1)
            case 4, _:
                return "volume" if volume else "frames", shape
    forms = "[D,H,W] or [D,H,W,C] for a volume" if volume else "[H,W], [H,W,C] or [F,H,W,C]"
    raise PixmillError(f"pixels must be uint8 {forms}, with no empty axis; got {dtype}{list(shape)}")


def sample_seeds(seed: int, names: Iterable[str], copy: int = 0) -> Seeds:
    """Seeds that depend on nothing but the run's seed, each input's name and the copy's number."""
    prefix = f"{seed}/{copy}/".encode()
    digests = (hashlib.blake2b(prefix + os.fsencode(name), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def mix(seeds: Seeds, salt: int) -> Seeds:
    """SplitMix64: unrelated bits for each seed and salt, the same in every NumPy version."""
    bits: Seeds = seeds + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def describe_size(size: Array, kind: Kind) -> str:
    """A `(z, y, x)` size as users write it: WxH, or WxHxD."""
    return "x".join(map(str, size[::-1][: 2 if kind == "image" else 3]))
