import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from ...kernels import weights
from ...kernels.geometry import Array, Border, Z
from ..batch import Batch, describe_size
from ..codecs.kernel_files import KERNEL_SUFFIXES, read_kernel_file
from ..errors import PixmillError, unknown
from .base import Step, argument, zyx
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
from .values import ANCHOR, BORDER, LEVELS, SWITCH, PerSample, Value, choice, or_per_sample

T = TypeVar("T")

NAMED_KERNELS = {
    "sharpen": "0,-1,0/-1,5,-1/0,-1,0",
    "laplace": "0,1,0/1,-4,1/0,1,0",
    "emboss": "-2,-1,0/-1,1,1/0,1,2",
    "sobel-x": "-1,0,1/-2,0,2/-1,0,1",
    "sobel-y": "-1,-2,-1/0,0,0/1,2,1",
}


def _read_kernel(value: Any) -> Array:
    if isinstance(value, str | os.PathLike):
        value = _read_kernel_text(os.fspath(value))
    array = np.atleast_2d(value)
    if array.dtype.kind not in "biuf" or array.ndim > 3 or not array.size:
        raise PixmillError(
            f"must hold real numbers as [H,W] or [D,H,W], not {array.dtype}{list(array.shape)}"
        )
    if not (np.abs(array.astype(np.float64)) < 1e30).all():
        raise PixmillError("holds a weight that is infinite or not a number")
    return array.astype(np.float32)


def _read_kernel_text(text: str) -> Any:
    if text.lower().endswith(KERNEL_SUFFIXES):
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


KERNEL = Value(
    f"{' | '.join(NAMED_KERNELS)}, rows such as 1,2,1/2,4,2/1,2,1, or a .npy, .csv or .txt file", _read_kernel
)


@dataclass(frozen=True, eq=False)
class Filter(Step):
    """Correlate with a kernel: out[p] = sum of kernel[k] * in[p - anchor + k].

    The kernel is not reversed. Images and frames take [H,W], volumes [D,H,W]. An image file's alpha is
    left alone. From Python, `kernel` and `anchor` may each be a `PerSample`.
    """

    name = "filter"
    example = "filter:1,2,1/2,4,2/1,2,1:normalize=true"

    kernel: Array | PerSample[Array] = argument(or_per_sample(KERNEL), "The weights.")
    anchor: tuple[int, ...] | PerSample[tuple[int, ...]] = argument(
        or_per_sample(ANCHOR), ANCHOR_MEANING, default=(-1,)
    )
    border: Border = argument(BORDER, BORDER_MEANING, default="reflect101")
    fill: tuple[int, ...] = argument(LEVELS, FILL_MEANING, default=(0,))
    mode: Literal["same", "valid"] = argument(
        choice("same", "valid"), "`valid` keeps only where the kernel fits.", default="same"
    )
    dtype: Literal["uint8", "float32"] = argument(
        choice("uint8", "float32"), "float32 is neither rounded nor clamped.", default="uint8"
    )
    normalize: bool = argument(SWITCH, "Divide the kernel by its sum.", default=False)
    per_frame: bool = argument(SWITCH, "The kernel's first axis is the frame.", default=False)

    def check(self) -> None:
        arrays, anchors = _all(self.kernel), _all(self.anchor)
        if not arrays or not anchors or len({len(arrays), len(anchors)} - {1}) > 1:
            raise PixmillError(f"there are {len(arrays)} kernels and {len(anchors)} anchors")
        if self.per_frame and any(array.ndim != 3 for array in arrays):
            raise PixmillError("per-frame needs a kernel of [frames,H,W]")
        for index in range(max(len(arrays), len(anchors))):
            resolve_anchor(anchors[index % len(anchors)], self._kernels[index % len(arrays)][0].extent)

    def check_for_volumes(self) -> None:
        if self.per_frame or any(array.ndim != 3 for array in _all(self.kernel)):
            raise PixmillError(
                "a volume needs one 3D kernel, [D,H,W]; drop --volume to filter each slice alone"
            )

    @property
    def is_final(self) -> bool:
        return self.dtype != "uint8"

    @property
    def may_cut(self) -> bool:
        return self.mode == "valid"

    @property
    def needs_volume(self) -> bool:
        return not self.per_frame and any(array.ndim == 3 for array in _all(self.kernel))

    @cached_property
    def _kernels(self) -> list[list[weights.Kernel]]:
        """For each array, its kernel or its frames' kernels."""
        return self._prepared(on_bytes=True)

    @cached_property
    def _real_kernels(self) -> list[list[weights.Kernel]]:
        return self._prepared(on_bytes=False)

    def _prepared(self, on_bytes: bool) -> list[list[weights.Kernel]]:
        arrays = (array if self.per_frame else [array] for array in _all(self.kernel))
        return [[self._prepare(each, on_bytes) for each in frames] for frames in arrays]

    def _prepare(self, array: Array, on_bytes: bool) -> weights.Kernel:
        array = array.reshape(-1, *array.shape[-2:]).astype(np.float64)
        check_extent(array.shape)
        divisor = array.sum() if self.normalize else 1.0
        if self.normalize and abs(divisor) <= 1e-6 * np.abs(array).sum():
            raise PixmillError("normalize cannot divide by a kernel's sum of 0")
        if not on_bytes:
            return weights.for_reals(array, divisor)
        return weights.floating(array / divisor) if self.is_final else weights.fixed_point(array, divisor)

    @property
    def may_move(self) -> bool:
        return self.may_cut

    def apply(self, batch: Batch) -> Batch:
        chosen = _choices(self.kernel, batch)
        if self.per_frame:
            self._check_frames(batch, chosen)
        prepared = self._kernels if is_on_bytes(batch) else self._real_kernels
        counts = np.array([len(kernels) for kernels in prepared])
        extents = np.array([kernels[0].extent for kernels in self._kernels])[chosen]
        op = replace(
            stencil(batch, self._kernels[0][0], (-1,), self.border, self.fill),
            kernels=tuple(kernel for kernels in prepared for kernel in kernels),
            choice=(counts.cumsum() - counts)[chosen],
            per_plane=self.per_frame,
            dtype=np.dtype(self.dtype) if self.is_final else batch.form.dtype,
            keep_alpha=batch.alpha,
        )
        if self.mode == "same":
            anchors = np.array([zyx(anchor, -1) for anchor in _all(self.anchor)])
            anchors = anchors[_choices(self.anchor, batch)]
            return mixed(batch, replace(op, anchor=np.where(anchors == -1, extents // 2, anchors)))
        if (misfits := (extents > batch.sizes).any(axis=1)).any():
            index = misfits.argmax()
            kernel, size = (describe_size(sizes[index], batch.kind) for sizes in (extents, batch.sizes))
            raise PixmillError(f"with mode=valid the kernel ({kernel}) must fit inside the input ({size})")
        return mixed(
            batch, replace(op, anchor=batch.each(0), size=batch.sizes - extents + 1, shift=extents // 2)
        )

    def _check_frames(self, batch: Batch, chosen: Array) -> None:
        kernels, frames = np.array([len(array) for array in _all(self.kernel)])[chosen], batch.sizes[:, Z]
        if (misfits := kernels != frames).any():
            index = misfits.argmax()
            raise PixmillError(f"per-frame has {kernels[index]} kernels for {frames[index]} frames")


def _all(value: T | PerSample[T]) -> tuple[T, ...]:
    return value.values if isinstance(value, PerSample) else (value,)


def _choices(value: Any, batch: Batch) -> Array:
    """For each sample, which of `_all(value)` it takes."""
    if not isinstance(value, PerSample):
        return np.zeros(len(batch), np.int64)
    return batch.rows.inputs
