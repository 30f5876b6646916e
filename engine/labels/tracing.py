"""Masks and objects of several parts as one polygon, which is all that a YOLO row holds."""

from collections import defaultdict

import numpy as np

from .run_lengths import RunLengths
from .shapes import Polygon


def traced(mask: RunLengths) -> list[Polygon]:
    """The outline of each region and of each hole, along the pixels' edges."""
    left, top, width, height = map(int, mask.bounds[:4])
    pixels = np.pad(mask.decoded()[top : top + height, left : left + width] > 0, 1)
    inner, onward = pixels[1:-1, 1:-1], defaultdict(list)
    sides = [
        (pixels[:-2, 1:-1], 0, 1),
        (pixels[1:-1, 2:], 1, 1 + 1j),
        (pixels[2:, 1:-1], 1 + 1j, 1j),
        (pixels[1:-1, :-2], 1j, 0),
    ]
    for neighbours, start, end in sides:
        ys, xs = np.nonzero(inner & ~neighbours)
        for corner in (xs + left + 1j * (ys + top)).tolist():
            onward[corner + start].append(corner + end)
    outlines = []
    for first in list(onward):
        ring, at = [], first
        while onward[at]:
            ring.append(at := onward[at].pop())
        if ring:
            corners = np.array(ring)
            corners = corners[corners - np.roll(corners, 1) != np.roll(corners, -1) - corners]
            outlines.append(Polygon(corners.real.tolist(), corners.imag.tolist()))
    return outlines


def as_one_polygon(parts: list[Polygon]) -> Polygon:
    """Each part hangs on the one before by a line without width, from its nearest corner."""
    if len(parts) == 1:
        return parts[0]
    rings = [np.array(xs) + 1j * np.array(ys) for xs, ys in parts]
    out, back, start = [], [], 0
    for ring, following in zip(rings, [*rings[1:], rings[-1]], strict=True):
        ring = np.roll(ring, -start)
        leave = int(np.abs(ring - following.mean()).argmin())
        start = int(np.abs(following - ring[leave]).argmin())
        out.append(ring[: leave + 1])
        back.append(np.append(ring[leave:], ring[0]))
    corners = np.concatenate(out + back[::-1])
    return Polygon(corners.real.tolist(), corners.imag.tolist())
