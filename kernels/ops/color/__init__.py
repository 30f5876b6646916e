from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from ...geometry import Array, Integers, Triples
from ...levels import store
from ...pixel_format import LUMA, PixelFormat
from ...series import power
from ..base import Form, Measuring, Parts
from ..retouch import Retouch, records

if TYPE_CHECKING:
    from ...cuda.work import Share, Work

LUMA_SHARES = np.array(LUMA, np.float32) / 1000
FRACTION_BITS, LARGEST_SUMMAND = 30, 2.0**32
"""A mean is summed in fixed point, which no order of addition can change."""


class Stages(NamedTuple):
    """Those that follow brightness. One that is left out costs nothing."""

    contrast: bool
    saturation: bool
    gamma: bool
    hue: bool


@dataclass(frozen=True, eq=False)
class Color(Retouch):
    """Brightness and the `stages`, on shares of white, each clamped to the format's limits.

    An infinity stays, as what is missing does, and its pixel keeps its saturation and hue. Contrast needs the
    sums that `Contrast` measures.
    """

    stages: Stages

    @classmethod
    def of(cls, format: PixelFormat, stages: Stages, factors: Array, hue: Array) -> Self:
        """`factors` are each sample's brightness, contrast, saturation and gamma."""
        brightness, contrast, saturation, gamma = factors.T
        # In sixths of the circle, from each primary. With a pixel's hue they stay within a turn of 0.
        turns = (6 * hue[:, None] - (0, 2, 4) + 5) % 6 - 5
        reals = {
            "limits": np.array([format.limits]) / format.white,
            "gain": brightness / format.white,
            "contrast": contrast,
            "saturation": saturation,
            "turns": turns,
        }
        columns = {name: column.astype(format.real) for name, column in reals.items()}
        sums = np.zeros((1, 3, 3), np.int64)
        return cls(format, records(format, len(hue), **columns, gamma=gamma.astype("f4"), sums=sums), stages)

    @property
    def depends_on(self) -> Literal["value", "pixel"]:
        return "pixel" if self.stages.saturation or self.stages.hue else "value"

    @property
    def variant(self) -> tuple[bool, ...]:
        return self.stages

    def changed(self, sample: Array, terms: Any) -> Array:
        format, stages, limits = self.format, self.stages, terms["limits"]
        shares, is_known = self._brightened(sample, terms)
        is_whole = is_known.all(axis=-1, keepdims=True)
        if stages.contrast:
            shares = (shares * terms["contrast"] + self.offset(terms)).clip(*limits)
        if stages.saturation:
            shares = np.where(is_whole, _saturated(shares, terms["saturation"]).clip(*limits), shares)
        if stages.gamma:
            shares = power(shares, terms["gamma"]).astype(format.real).clip(*limits)
        if stages.hue:
            shares = np.where(is_whole, _turned(shares, terms["turns"]), shares)
        result, levels = sample.copy(), shares * format.real.type(format.white) + 0  # -0 becomes 0
        result[..., : format.colours] = store(levels, sample.dtype).reshape(*sample.shape[:-1], -1)
        return format.protect(np.where(np.isinf(sample), sample, result), sample)

    def _brightened(self, sample: Array, terms: Any) -> tuple[Array, Array]:
        """The colours as sets of three or of one, and which of them are known."""
        format = self.format
        sets = sample[..., : format.colours].reshape(*sample.shape[:-1], -1, 3 if format.is_rgb else 1)
        is_known = np.isfinite(sets) & ~format.is_missing(sets)
        with np.errstate(over="ignore"):
            shares = np.where(is_known, sets, 0).astype(format.real) * terms["gain"]
        return shares.clip(*terms["limits"]), is_known

    def sums(self, sample: Array, terms: Any) -> Array:
        """For red, green and blue, or for all as the first: the whole parts, the fractions and the count."""
        shares, is_known = self._brightened(sample, terms)
        is_counted = is_known & ~self.format.is_unseen(sample).reshape(shares.shape)
        fixed = (shares.clip(-LARGEST_SUMMAND, LARGEST_SUMMAND) * 2.0**FRACTION_BITS).astype(np.int64)
        parts = np.stack([*np.divmod(fixed, 1 << FRACTION_BITS), np.ones_like(fixed)], axis=-1)
        sums = np.zeros((3, 3), np.int64)
        sums[: shares.shape[-1]] = (parts * is_counted[..., None]).reshape(-1, *parts.shape[-2:]).sum(axis=0)
        return sums

    def offset(self, terms: Any) -> Any:
        """What contrast adds, so that the mean grey stays."""
        total = count = 0.0
        for weight, (whole, fraction, counted) in zip(LUMA, terms["sums"].tolist(), strict=True):
            carry, fraction = divmod(fraction, 1 << FRACTION_BITS)
            total += weight * (float(whole + carry) + fraction / 2**FRACTION_BITS)
            count += weight * float(counted)
        return self.format.real.type(total / max(count, 1) * (1 - float(terms["contrast"])))

    def changed_on_cpu(self, pixels: Array, corner: Triples, terms: Array) -> Array:
        from .cpu import adjusted

        return adjusted(self, pixels, terms)


def _saturated(rgb: Array, factor: Any) -> Array:
    red, green, blue = np.moveaxis(rgb * LUMA_SHARES, -1, 0)
    return np.asarray(rgb * factor + ((red + green + blue) * (1 - factor))[..., None])


def _turned(rgb: Array, turns: Array) -> Array:
    """Turn HSV's hue, which is kept in sixths of the circle and times the chroma, to spare a division."""
    red, green, blue = np.split(rgb, 3, axis=-1)
    most, least = rgb.max(axis=-1, keepdims=True), rgb.min(axis=-1, keepdims=True)
    chroma = most - least
    hue = np.select(
        [red == most, green == most], [green - blue, blue - red + 2 * chroma], red - green + 4 * chroma
    )
    nearness = np.abs(np.abs(hue + turns * chroma) - 3 * chroma) - chroma
    return np.asarray(least + nearness.clip(0, chroma))


@dataclass(frozen=True, eq=False)
class Contrast(Measuring):
    """A `Color` with contrast, which is about the mean grey of the brightened pixels."""

    per_plane: bool
    color: Color

    @property
    def has_byte_kernel(self) -> bool:
        return self.color.format.fits_tile

    def measured(self, pixels: Array) -> Color:
        return self._with_sums(self.color.sums(pixels, self.color.terms[0]))

    def measured_in(self, parts: Parts) -> Color:
        from .cpu import sums

        return self._with_sums(sum(sums(self.color, part) for part in parts()))

    def _with_sums(self, sums: Any) -> Color:
        terms = self.color.terms.copy()
        terms["sums"] = sums
        return replace(self.color, terms=terms)

    def result(self, given: Form) -> Form:
        return given

    def take(self, rows: Integers) -> Self:
        return replace(self, color=self.color.take(rows))

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import contrast

        contrast(self, work, share.rows)
