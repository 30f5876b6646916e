import numpy as np

from ...cuda.work import Work
from ...levels import beside
from . import Linear


def apply(op: Linear, work: Work) -> None:
    """Each job's table holds its terms."""
    displaced = beside(op.blank, op.dtype) if op.reserves_blank else op.blank
    nodata = np.nan if op.nodata is None else op.nodata
    colours = work.storing.channels - op.has_alpha
    work.launch_values(
        "ops/linear/linear.cu",
        *np.array([*op.limits, nodata, op.blank, displaced], np.float64),
        MISSING_CHANNELS=0 if op.nodata is None else colours,
    )
