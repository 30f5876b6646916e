"""Which kernel applies a stencil: one on the tensor cores if its tile fits, else the direct one."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ...cuda.runtime import round_up
from ...cuda.work import CHUNK, TILE_VALUES, window
from ...geometry import Array, X, Y
from ...weights import LARGEST_PARTIAL, Kernel, Taps
from .bands import SIDE, band_length, dense_bands, separable_bands, signed_bytes

MOST_MERGED_ROWS = 3
"""Up to this height, one dense pass is quicker than two thin ones."""
MOST_MERGED_VOLUME_ROWS = 81
MOST_BAND_REGISTERS = 128
MOST_KEPT_REGISTERS = 72
"""A dense kernel whose bands all fit in so many holds them there, and two blocks still fit at a time."""
TILE_ROWS = (64, 32, 16)
_DENSE, _SEPARABLE = "ops/stencil/dense.cu", "ops/stencil/separable.cu"
_ANY_DIVISION = "BY_CORRECTION"
_POINTER_BYTES, _RESERVED_BYTES = 8, 1024

Constants = dict[str, int | str]


@dataclass(frozen=True)
class Method:
    """Stencils with the same method share a launch."""

    file: str
    rows: int = 0
    resident: int = 0
    shared: int = 0
    constants: tuple[tuple[str, int | str], ...] = ()


@dataclass(frozen=True, eq=False)
class Prepared:
    method: Method
    bands: Array
    divisors: tuple[int, int]


@dataclass(frozen=True)
class Room:
    """The shared memory of a multiprocessor, and how much of it each block's lookup tables take."""

    shared_bytes: int
    table_bytes: int


class DirectPass(NamedTuple):
    """Stencils whose passes are the same in this share the launches of direct.cu."""

    shape: tuple[int, ...]
    is_float: bool
    division: str


def direct_passes(kernel: Kernel, is_drawn: bool) -> tuple[DirectPass, ...]:
    *first, last = (DirectPass(it.weights.shape, it.is_float, division(it, None)) for it in kernel.passes)
    return *first, last._replace(division=_ANY_DIVISION) if is_drawn else last


@lru_cache(maxsize=256)
def for_tensor_cores(kernel: Kernel, channels: int, room: Room, is_drawn: bool = False) -> Prepared | None:
    depth, height, _ = kernel.extent
    most_rows = MOST_MERGED_ROWS if depth == 1 else MOST_MERGED_VOLUME_ROWS
    if kernel.is_exact and depth * height <= most_rows:
        kernel = kernel.merged()
    if kernel.passes[0].is_float:
        return None
    if len(kernel.passes) == 1:
        return _dense(kernel.passes[0], channels, room, is_drawn)
    return _separable(kernel, channels, room, is_drawn) if depth == 1 else None


def division(taps: Taps, largest_input: int | None) -> str:
    """The cheapest exact way of divide.cuh. `largest_input` is None if the result is not clamped."""
    divisor = taps.divisor
    is_power = divisor & (divisor - 1) == 0
    if divisor == 1:
        return "BY_ONE"
    # An odd divisor makes no ties, and below 2^15 no near ties that the reciprocal's error could tip.
    if (
        largest_input
        and largest_input * taps.gain < 2**24
        and (is_power or (divisor % 2 and divisor < 2**15))
    ):
        return "BY_RECIPROCAL"
    return "BY_SHIFT" if is_power else "BY_CORRECTION"


def _dense(taps: Taps, channels: int, room: Room, is_drawn: bool) -> Prepared | None:
    depth, height, width = taps.weights.shape
    length = band_length(width, channels, 16)
    weight_bytes = len(signed_bytes(taps.weights))
    all_registers = weight_bytes * depth * height * length // 8
    keeps_weights = all_registers <= MOST_KEPT_REGISTERS
    constants: Constants = {
        **window(depth, height, width),
        "WEIGHT_BYTES": weight_bytes,
        "KEEPS_WEIGHTS": keeps_weights,
        "DIVISION": _ANY_DIVISION if is_drawn else division(taps, 255),
    }
    registers = all_registers if keeps_weights else length // 4
    method = _fit(_DENSE, constants, depth, height - 1, round_up(length, 2 * CHUNK), registers, room)
    return Prepared(method, dense_bands(taps.weights, channels), (taps.divisor, 1)) if method else None


def _separable(kernel: Kernel, channels: int, room: Room, is_drawn: bool) -> Prepared | None:
    across, down = kernel.passes
    gain = kernel.extent[X] if is_drawn and kernel.is_exact else across.gain  # that of the widest box
    largest_partial = -(-255 * gain // across.divisor)
    if largest_partial > LARGEST_PARTIAL:
        return None
    bands = separable_bands(across.weights, down.weights, channels)
    constants: Constants = {
        **window(*kernel.extent),
        "X_BYTES": len(signed_bytes(across.weights)),
        "Y_BYTES": len(signed_bytes(down.weights)),
        "X_DIVISION": division(across, None),
        "Y_DIVISION": _ANY_DIVISION if is_drawn else division(down, largest_partial),
    }
    halo, length = round_up(kernel.extent[Y] - 1, SIDE), band_length(kernel.extent[X], channels, 32)
    method = _fit(_SEPARABLE, constants, 1, halo, length, bands.size // 128, room)
    return Prepared(method, bands, (across.divisor, down.divisor)) if method else None


def _fit(
    file: str, constants: Constants, depth: int, halo: int, length: int, registers: int, room: Room
) -> Method | None:
    """The tallest tile of which as many fit as the registers allow, or else the tallest that fits at all."""
    if registers > MOST_BAND_REGISTERS:
        return None
    most_resident = 3 if registers <= 40 else 2 if registers <= MOST_KEPT_REGISTERS else 1
    pitch = (TILE_VALUES - CHUNK + length) | CHUNK  # an odd number of chunks spreads rows over the banks
    options = []
    for rows in TILE_ROWS:
        loaded_rows = depth * (rows + halo)
        block_bytes = loaded_rows * (pitch + _POINTER_BYTES) + rows * (TILE_VALUES + CHUNK) + room.table_bytes
        if resident := min(room.shared_bytes // (block_bytes + _RESERVED_BYTES), most_resident):
            pitched = (*constants.items(), ("PITCH", pitch))
            options.append(Method(file, rows, resident, loaded_rows * pitch, pitched))
    roomy = (method for method in options if method.resident == most_resident and method.rows >= 2 * halo)
    return next(roomy, options[0] if options else None)
