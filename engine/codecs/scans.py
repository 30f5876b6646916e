"""What NIfTI and DICOM share: a position in the scanner, and samples that stand for measurements."""

from dataclasses import dataclass, replace

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import DType
from ..motion import Motion
from .formats import NIFTI, NIFTI_GZ, Format


@dataclass(frozen=True, eq=False)
class Pose:
    """NIfTI's two 4x4 matrices from a voxel's `(x, y, z, 1)` to right, front and top. Its middle is whole."""

    sform: Array | None
    qform: Array | None
    codes: tuple[int, int]
    """Of the spaces that they lead to."""

    def is_held_by(self, format: Format) -> bool:
        return format in (NIFTI, NIFTI_GZ) or (self.sform is None and self.qform is None)

    def moved(self, motion: Motion) -> "Pose":
        matrix = np.eye(4)
        matrix[np.ix_([0, 1, 3], [0, 1, 3])] = motion.matrix
        matrix[2, 2:] = motion.along_depth
        matrix[:3, 3] += matrix[:3, :3].sum(axis=1) / 2 - 0.5  # from corners to middles
        sform, qform = (
            None if form is None else form @ np.linalg.inv(matrix) for form in (self.sform, self.qform)
        )
        if qform is None or _is_square(qform):
            return replace(self, sform=sform, qform=qform)
        # A qform cannot hold a shear, which turning oblong voxels gives too.
        return Pose(qform if sform is None else sform, None, (self.codes[0] or self.codes[1], 0))


def _is_square(form: Array) -> bool:
    """Whether its axes meet at right angles."""
    axes = form[:3, :3] / np.linalg.norm(form[:3, :3], axis=0)
    return np.allclose(axes.T @ axes, np.eye(3), atol=1e-5)


def rescaled_type(samples: Array, slope: float | Array, intercept: float | Array) -> DType:
    """Whole results are int16 if they fit, or else int32. Others are floats."""
    given = samples.dtype.newbyteorder("=")
    if _is_plain(slope, intercept):
        return given
    if given.kind != "f" and np.all(slope % 1 == 0) and np.all(intercept % 1 == 0):
        ends = np.multiply.outer([float(samples.min()), float(samples.max())], slope) + intercept
        for name in "int16", "int32":
            if np.iinfo(name).min <= ends.min() and ends.max() <= np.iinfo(name).max:
                return np.dtype(name)
    return given if given == np.float64 else np.dtype(np.float32)


def rescaled(samples: Array, slope: float | Array, intercept: float | Array, dtype: DType) -> Array:
    if _is_plain(slope, intercept):
        return samples
    wide = dtype if dtype.kind == "f" else np.int64
    factor, term = (np.asarray(each).astype(wide).astype(dtype) for each in (slope, intercept))
    return np.asarray(samples.astype(dtype) * factor + term)  # what wraps on the way comes back


def _is_plain(slope: float | Array, intercept: float | Array) -> bool:
    return bool(np.all(slope == 1) and np.all(intercept == 0))
