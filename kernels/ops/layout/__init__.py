from dataclasses import dataclass

from ...geometry import Array
from ..base import Form, Pointwise


@dataclass(frozen=True)
class Layout(Pointwise):
    """Store the axes `(z, y, x, channel)` in this order. Nothing can follow.

    It needs no kernel: on both devices it only sets the strides that a pass stores with.
    """

    axes: tuple[int, ...]

    @property
    def keeps_levels(self) -> bool:
        return True

    def formula(self, sample: Array, row: int) -> Array:
        return sample.transpose(self.axes)

    def result(self, given: Form) -> Form:
        return given._replace(axes=self.axes)
