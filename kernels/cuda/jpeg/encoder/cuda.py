"""The encoder's seven launches and two waits.

Blocks are transformed and their bits counted; a prefix sum places them in one bit stream; a second one
places the stream's bytes, stuffed, in the files.
"""

from functools import partial
from typing import NamedTuple

import cupy
import numpy as np

from ....geometry import Array
from ...runtime import DeviceArray, allocate, launch, upload, zeros
from .template import Template

TILE, SCAN_THREADS = 192, 1024
_COEFFICIENT_BYTES = 64 * 2


class Files(NamedTuple):
    memory: DeviceArray
    offsets: Array
    """File i is `memory[offsets[i] : offsets[i + 1]]`."""


def encode(images: Array, template: Template) -> Files:
    """`images` is a table of IMAGE, with the template's channels and sides of at most 65,500."""
    first_tiles, owners = _tiling(images, template)
    _tables, addresses = upload(images, owners, template.divisors, template.codes, template.header)
    *batch, divisors, codes, header = addresses
    tiles = len(owners)

    def on_tiles(entry: str, *arguments: object) -> None:
        launch(template.program, entry, tiles, TILE, *batch, *arguments)

    accumulate = partial(_accumulate, template, tiles)
    octets, block_starts = allocate(tiles * TILE * _COEFFICIENT_BYTES), allocate(tiles * TILE * 4)
    bits, file_bytes = allocate(8 * (tiles + 1)), allocate(8 * (tiles + 1))
    on_tiles("transform", divisors, octets)
    on_tiles("measure_bits", codes, octets, block_starts, bits)
    stream = zeros(4 * (accumulate(bits)[-1] // 32 + len(images)))
    on_tiles("write_bits", codes, octets, block_starts, bits, stream)
    del octets, block_starts

    header_bytes = np.int32(len(template.header))
    on_tiles("measure_files", bits, stream, header_bytes, file_bytes)
    offsets = accumulate(file_bytes)[first_tiles]
    memory = allocate(offsets[-1])
    size_offset = np.int32(template.size_offset)
    on_tiles("write_files", bits, stream, header_bytes, header, size_offset, file_bytes, memory)
    return Files(memory, offsets)


def _tiling(images: Array, template: Template) -> tuple[Array, Array]:
    """Each image's first tile, with the count of all appended, and each tile's Owner: see tiles.cuh."""
    side, unit_blocks = (16, 6) if template.subsampled else (8, template.channels)
    units = -(-images["height"] // side) * -(-images["width"] // side)
    tiles = -(-units // (TILE // unit_blocks))
    first_tiles = np.concatenate([[0], tiles.cumsum()])
    owners = np.stack([np.arange(len(images)), first_tiles[:-1], units], axis=1, dtype=np.int32)
    return first_tiles, owners.repeat(tiles, axis=0)


def _accumulate(template: Template, count: int, values: DeviceArray) -> Array:
    launch(template.program, "accumulate", 1, SCAN_THREADS, values, np.int32(count))
    # Waiting inside a copy to pageable memory would spin, and hold up other threads' calls.
    cupy.cuda.get_current_stream().synchronize()
    sums: Array = values.get().view(np.int64)
    return sums
