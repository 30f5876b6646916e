"""The decoder's memory and launches. Nothing waits for the GPU."""

from collections.abc import Callable

import numpy as np

from ....geometry import Array, Integers
from ...runtime import DeviceArray, allocate, launch, round_up, upload, zeros
from ..coding import CODING
from . import DECODER, PROGRESSIVE_THREADS, STRETCH_BYTES, THREADS, TILE_SIDE

_PARTS = "frame", "stream", "starts", "stretches", "coefficients", "samples"
FILE = np.dtype(
    [
        *((name, "i8") for name in ("bytes", "pixels", "is_in_doubt", *_PARTS)),
        ("length", "i4"),
        ("channels", "i4"),
        ("coding", CODING),
    ]
)
"""File in file.cuh, which says what the fields mean."""

_FRAME_SIZE, _STRETCH_SIZE = 2560, 32
_OVERRUN_BYTES = 512
"""More than one damaged block can read past the end of its stream."""


def decode(
    addresses: Integers, lengths: Integers, codings: Array, targets: Integers, channels: int
) -> DeviceArray:
    """Queue files in device memory, each under 256 MiB and with a CODING, into dense pixels at `targets`.

    Returns which are in doubt. Their pixels mean nothing.
    """
    count, is_sequential = len(addresses), codings["is_progressive"] == 0
    blocks, stretches = _count_blocks(codings), is_sequential * -(-lengths // STRETCH_BYTES)
    is_in_doubt = zeros(count)
    files = np.empty(count, FILE)
    files["bytes"], files["length"], files["coding"] = addresses, lengths, codings
    files["pixels"], files["channels"] = targets, channels
    files["is_in_doubt"] = is_in_doubt.data.ptr + np.arange(count)
    _zeroed = _lay_out(files, zeros, stretches=_STRETCH_SIZE * stretches, coefficients=128 * blocks)
    _scratch = _lay_out(
        files,
        allocate,
        frame=np.full(count, _FRAME_SIZE),
        stream=lengths + _OVERRUN_BYTES,
        starts=4 * (lengths // 2 + 1),  # each is owed to a marker of two bytes
        samples=64 * blocks,
    )

    side = TILE_SIDE * codings["shrink"]
    pixel_tiles = -(-codings["height"] // side) * -(-codings["width"] // side)
    ends = np.stack([-(-stretches // THREADS), -(-blocks // THREADS), pixel_tiles]).cumsum(axis=1, dtype="i4")
    _tables, (table, *tile_ends) = upload(files, *ends)
    on_stretches, on_blocks, on_pixels = (
        (int(tiles), THREADS, table, address, np.int32(count))
        for tiles, address in zip(ends[:, -1], tile_ends, strict=True)
    )

    launch(DECODER, "parse", count, THREADS, table)
    if is_sequential.any():
        launch(DECODER, "settle_tiles", *on_stretches)
        launch(DECODER, "settle_files", count, THREADS, table)
        launch(DECODER, "decode_sequential", *on_stretches)
    if not is_sequential.all():
        launch(DECODER, "decode_progressive", count, PROGRESSIVE_THREADS, table)
    launch(DECODER, "inverse_transform", *on_blocks)
    launch(DECODER, "write_pixels", *on_pixels)
    return is_in_doubt.view(bool)


def _count_blocks(codings: Array) -> Integers:
    digits = codings["sampling"][:, None] >> np.arange(20, -1, -4) & 15
    across, down = digits[:, ::2], digits[:, 1::2]
    units = -(-codings["width"] // (8 * across[:, 0])) * -(-codings["height"] // (8 * down[:, 0]))
    return np.asarray(units * (across * down).sum(axis=1))


def _lay_out(files: Array, obtain: Callable[[int], DeviceArray], **sizes: Integers) -> DeviceArray:
    """One piece of memory, and in `files` the address of each one's parts of it."""
    spans = round_up(np.stack(list(sizes.values())), 128)
    memory = obtain(spans.sum())
    for name, addresses in zip(
        sizes, memory.data.ptr + spans.cumsum().reshape(spans.shape) - spans, strict=True
    ):
        files[name] = addresses
    return memory
