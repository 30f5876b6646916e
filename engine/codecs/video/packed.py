"""8-bit 4:2:0 frames as they travel to and from the GPU: `[H * 3 / 2, W]`, one plane after another."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from av import VideoFrame

from ....kernels.geometry import Array


def fits(shape: tuple[int, ...]) -> bool:
    """Whether `[H, W, C]` pixels can travel so."""
    height, width, channels = shape
    return channels == 3 and height % 2 == width % 2 == 0


def pack(frame: VideoFrame, out: Array) -> None:
    for plane, place in _plane_pairs(frame, out):
        place[...] = plane


def unpack(packed: Array) -> VideoFrame:
    frame = VideoFrame(packed.shape[1], len(packed) * 2 // 3, "yuv420p")
    for plane, place in _plane_pairs(frame, packed):
        plane[...] = place
    return frame


def planes_of(frame: VideoFrame) -> list[Array]:
    """Their rows may be longer than the picture's."""
    return [np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1) for plane in frame.planes]


def _plane_pairs(frame: VideoFrame, packed: Array) -> Iterator[tuple[Array, Array]]:
    places = packed[: frame.height], *packed[frame.height :].reshape(2, frame.height // 2, -1)
    for plane, place in zip(planes_of(frame), places, strict=True):
        yield plane[:, : place.shape[1]], place
