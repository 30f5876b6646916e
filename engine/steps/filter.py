import os
import re
from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from ...kernels import weights
from ...kernels.geometry import Array, Border, Z
from ...kernels.levels import UINT8
from ..batch import Batch, describe_size
from ..errors import PixmillError, unknown
from .base import SameSize, Yield, argument, zyx
from .mixing import mixed
from .stencils import (
    ANCHOR_MEANING,
    BORDER_MEANING,
    FILL_MEANING,
    check_extent,
    is_on_bytes,
    resolve_anchor,
    stencil,
)
from .values import (
    ANCHOR,
    BORDER,
    NUMBERS,
    SWITCH,
    Numbers,
    PerSample,
    Value,
    all_values,
    choice,
    or_per_sample,
)

Anchor: TypeAlias = tuple[Any, ...]
"""Coordinates, or a tuple of them for each frame."""

NAMED_KERNELS = {
    "sharpen": "0,-1,0/-1,5,-1/0,-1,0",
    "laplace": "0,1,0/1,-4,1/0,1,0",
    "emboss": "-2,-1,0/-1,1,1/0,1,2",
    "sobel-x": "-1,0,1/-2,0,2/-1,0,1",
    "sobel-y": "-1,-2,-1/0,0,0/1,2,1",
}
_KERNEL_SUFFIXES = (".npy", ".csv", ".txt")


def _read_kernel(value: Any) -> Array:
    if isinstance(value, str | os.PathLike):
        value = _read_kernel_text(os.fspath(value))
    array = np.atleast_2d(value)
    if array.dtype.kind not in "biuf" or array.ndim > 4 or not array.size:
        raise PixmillError(
            f"must hold real numbers as [H,W], [D,H,W] or [F,D,H,W], not {array.dtype}{list(array.shape)}"
        )
    if not (np.abs(array.astype(np.float64)) < 1e30).all():
        raise PixmillError("holds a weight that is infinite or not a number")
    return array.astype(np.float32)


def _read_kernel_text(text: str) -> Any:
    if text.lower().endswith(_KERNEL_SUFFIXES):
        from ..codecs.kernel_files import read_kernel_file

        return read_kernel_file(Path(text).expanduser())
    text = NAMED_KERNELS.get(text.lower(), text)
    if re.match("[A-Za-z]", text):
        raise unknown(
            "kernel", text, [*NAMED_KERNELS, "rows such as 1,2,1/2,4,2/1,2,1", "a .npy, .csv or .txt file"]
        )
    rows = [[float(weight) for weight in row.split(",")] for row in text.split("/")]
    if len(set(map(len, rows))) > 1:
        raise PixmillError(
            f"rows must be equally long, but have {', '.join(str(len(row)) for row in rows)} values; "
            "a / ends a row, so write fractions as decimals or add normalize=true"
        )
    return rows


def _read_anchor(value: Any) -> Any:
    rows = value.split("/") if isinstance(value, str) else value
    is_by_frame = len(rows) > 1 if isinstance(value, str) else np.ndim(value) == 2 and len(rows) > 0
    return tuple(map(ANCHOR.read, rows)) if is_by_frame else ANCHOR.read(value)


ANCHORS = Value(f"{ANCHOR.allowed}; or one for each frame, with / between them", _read_anchor)
KERNEL = Value(
    f"{' | '.join(NAMED_KERNELS)}, rows such as 1,2,1/2,4,2/1,2,1, or a .npy, .csv or .txt file",
    _read_kernel,
    words=tuple(NAMED_KERNELS),
)


@dataclass(frozen=True, eq=False)
class Filter(SameSize):
    """Correlate with a kernel: out[p] = sum of kernel[k] * in[p - anchor + k].

    The kernel is not reversed. Images and frames take [H,W], volumes [D,H,W]. An image file's alpha is
    left alone.
    """

    name = "filter"
    example = "filter:1,2,1/2,4,2/1,2,1:normalize=true"

    kernel: Array | PerSample[Array] = argument(or_per_sample(KERNEL), "The weights.")
    anchor: Anchor | PerSample[Anchor] = argument(or_per_sample(ANCHORS), ANCHOR_MEANING, default=(-1,))
    border: Border = argument(BORDER, BORDER_MEANING, default="reflect101")
    fill: Numbers = argument(NUMBERS, FILL_MEANING, default=(0,))
    mode: Literal["same", "valid"] = argument(
        choice("same", "valid"), "`valid` keeps only where the kernel fits.", default="same"
    )
    dtype: Literal["uint8", "float32"] | None = argument(
        choice("uint8", "float32"),
        "The input's by default. float32 is neither rounded nor clamped.",
        default=None,
    )
    normalize: bool = argument(SWITCH, "Divide the kernel by its sum.", default=False)
    per_frame: bool = argument(SWITCH, "The kernel's first axis is the frame.", default=False)

    def check(self) -> None:
        arrays, anchors = all_values(self.kernel), all_values(self.anchor)
        if not arrays or not anchors or len({len(arrays), len(anchors)} - {1}) > 1:
            raise PixmillError(f"there are {len(arrays)} kernels and {len(anchors)} anchors")
        if self.p != 1 and self.mode == "valid":
            raise PixmillError("p needs a result of the input's size; leave out p or mode=valid")
        if not self._axes <= {2, 3}:
            raise PixmillError(
                "per-frame needs a kernel of [frames,H,W] or [frames,D,H,W]"
                if self.per_frame
                else "a kernel of four axes needs per-frame=true"
            )
        for kernels, anchor in _pairs(self._kernels, self._aligned[1]):
            resolve_anchor(anchor, kernels[0].extent)

    def check_for_volumes(self) -> None:
        if self._axes != {3}:
            raise PixmillError(
                "a volume needs one 3D kernel, [D,H,W]; to filter each slice alone, give one of [1,H,W] "
                "or drop --volume"
            )

    @property
    def yields(self) -> Yield:
        return self.dtype and ("tensor" if self.dtype == "float32" else "picture")

    @property
    def may_cut(self) -> bool:
        return self.mode == "valid"

    @property
    def may_move(self) -> bool:
        return self.may_cut

    @property
    def needs_volume(self) -> bool:
        return 3 in self._axes

    @property
    def _axes(self) -> set[int]:
        """How many axes the kernels have in space."""
        return {array.ndim - self.per_frame for array in all_values(self.kernel)}

    @cached_property
    def _has_frame_anchors(self) -> bool:
        return any(np.ndim(anchor[0]) for anchor in all_values(self.anchor))

    @cached_property
    def _aligned(self) -> tuple[Sequence[Array], Sequence[Any]]:
        """The kernels as `[F, D, H, W]`, and anchors that serve all their frames. One of each, or many."""
        arrays = [
            array.reshape(len(array) if self.per_frame else 1, -1, *array.shape[-2:])
            for array in all_values(self.kernel)
        ]
        anchors = all_values(self.anchor)
        if not self._has_frame_anchors:
            return arrays, anchors
        pairs = [self._align(array, anchor) for array, anchor in _pairs(arrays, anchors)]
        return [array for array, _ in pairs], [anchor for _, anchor in pairs]

    def _align(self, frames: Array, anchor: Any) -> tuple[Array, Sequence[int]]:
        """Zeros around each frame's kernel bring its anchor to the same place."""
        if not np.ndim(anchor[0]):
            return frames, anchor
        if self.per_frame and len(frames) != len(anchor):
            raise PixmillError(f"there are kernels for {len(frames)} frames and anchors for {len(anchor)}")
        frames = np.broadcast_to(frames, (len(anchor), *frames.shape[1:]))
        places = np.array([resolve_anchor(each, frames.shape[1:]) for each in anchor])
        if self.mode == "valid":
            return frames, (-1,)
        margins = np.stack([places.max(axis=0) - places, places - places.min(axis=0)], axis=-1)
        return np.stack(list(map(np.pad, frames, margins))), places.max(axis=0)[::-1].tolist()

    @cached_property
    def _kernels(self) -> list[list[weights.Kernel]]:
        """For each array, its kernel or its frames' kernels."""
        return [[self._prepare(each, on_bytes=True) for each in frames] for frames in self._aligned[0]]

    @cached_property
    def _real_kernels(self) -> list[list[weights.Kernel]]:
        return [[self._prepare(each, on_bytes=False) for each in frames] for frames in self._aligned[0]]

    def _prepare(self, array: Array, on_bytes: bool) -> weights.Kernel:
        array = array.astype(np.float64)
        check_extent(array.shape)
        divisor = array.sum() if self.normalize else 1.0
        if self.normalize and abs(divisor) <= 1e-6 * np.abs(array).sum():
            raise PixmillError("normalize cannot divide by a kernel's sum of 0")
        if not on_bytes:
            return weights.for_reals(array, divisor)
        if self.dtype == "float32":
            return weights.floating(array / divisor)
        return weights.fixed_point(array, divisor)

    def apply(self, batch: Batch) -> Batch:
        prepared = self._kernels if is_on_bytes(batch) else self._real_kernels
        chosen, counts = _choices(prepared, batch), np.array([len(kernels) for kernels in prepared])
        choice = (counts.cumsum() - counts)[chosen]
        if by_frame := self.per_frame or self._has_frame_anchors:
            _check_frames(batch, counts[chosen], self.per_frame)
            choice += batch.rows.frames
        extents = np.array([kernels[0].extent for kernels in prepared])[chosen]
        op = replace(
            stencil(batch, prepared[0][0], (-1,), self.border, self.fill),
            kernels=tuple(kernel for kernels in prepared for kernel in kernels),
            choice=choice,
            per_plane=by_frame and batch.kind != "volume",
            dtype=np.dtype(self.dtype or batch.form.dtype),
            keep_alpha=batch.alpha,
        )
        if self.mode == "same":
            anchors = np.array([zyx(anchor, -1) for anchor in self._aligned[1]])
            anchors = anchors[_choices(anchors, batch)]
            op = replace(op, anchor=np.where(anchors == -1, extents // 2, anchors))
        else:
            _check_room(batch, extents)
            op = replace(op, anchor=batch.each(0), size=batch.sizes - extents + 1, shift=extents // 2)
        return replace(mixed(batch, op), white=self._white(batch))

    def _white(self, batch: Batch) -> int | None:
        """A new type leaves the levels as they are."""
        given = batch.form.dtype
        if self.dtype == "uint8" and given != UINT8:
            if batch.full_white != 255:
                raise PixmillError(f"dtype=uint8 would clip {given} pixels; leave it out, or add rescale")
            return None
        if self.dtype == "float32" and (given.kind == "u" or batch.alpha):
            return batch.full_white
        return batch.white


def _pairs(first: Sequence[Any], second: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Either may have one item for all of the other's."""
    count = max(len(first), len(second))
    return [(first[index % len(first)], second[index % len(second)]) for index in range(count)]


def _choices(values: Sized, batch: Batch) -> Array:
    """For each row, which of the values it takes."""
    return batch.rows.inputs if len(values) > 1 else np.zeros(len(batch), np.int64)


def _check_frames(batch: Batch, kernels: Array, per_frame: bool) -> None:
    if batch.times > 1:
        raise PixmillError("the volumes of a file all take one kernel; only a Pipeline gives each its own")
    frames = batch.sizes[:, Z]
    if batch.kind == "volume":
        inputs = batch.rows.inputs
        frames = batch.rows.frames[inputs.searchsorted(inputs, "right") - 1] + 1
    if (misfits := kernels != frames).any():
        index = misfits.argmax()
        count = kernels[index]
        given = f"per-frame has {count} kernels" if per_frame else f"there are {count} anchors"
        raise PixmillError(f"{given} for {frames[index]} frames")


def _check_room(batch: Batch, extents: Array) -> None:
    if (misfits := (extents > batch.sizes).any(axis=1)).any():
        index = misfits.argmax()
        kernel, size = (describe_size(sizes[index], batch.kind) for sizes in (extents, batch.sizes))
        raise PixmillError(f"with mode=valid the kernel ({kernel}) must fit inside the input ({size})")
