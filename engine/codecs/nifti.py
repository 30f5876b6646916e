"""NIfTI volumes. Their axes i, j and k are x, y and z as they lie in the file, and the fourth is time."""

import math
import mmap
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from io import BytesIO, RawIOBase
from itertools import product
from typing import IO, Any

import numpy as np
from nibabel import Nifti1Header, Nifti2Header
from nibabel.spatialimages import HeaderDataError
from zlib_ng import gzip_ng, zlib_ng

from ...kernels.geometry import Array
from ..errors import PixmillError
from ..storage.scratch import scratch_folder
from .axes import MILLIMETRES, SECONDS, Axes, axes_of, extents, place
from .colors import CHANNELS
from .formats import NIFTI_GZ
from .narrowing import held_type, narrowed, narrowing_notes
from .picture import Data, Frame, Picture, Planes, ReadOptions, WriteOptions, damaged, truncated
from .scans import Pose, rescaled, rescaled_type
from .spool import in_order

_GZIP = b"\x1f\x8b"
_HEADERS = {348: Nifti1Header, 540: Nifti2Header}
_UNITS = {1: "m", 2: "mm", 3: "µm"}
_TIME_UNITS = {8: "s", 16: "ms", 24: "µs"}
_COLORS = {3: "RGB", 4: "RGBA"}
_MOST_INFLATION = 1032
"""Deflate's."""
_MOST_BESIDE_VOXELS = 64 << 20
_BLOCK = 1 << 22
_LONGEST_IN_NIFTI_1 = 32767
_DAMAGE: Any = gzip_ng.BadGzipFile, zlib_ng.error, HeaderDataError, KeyError, ValueError, OverflowError


class _Mapped(RawIOBase):
    """zlib-ng reads into a buffer, which a mapping cannot do."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        data.seek(0)

    def readinto(self, buffer: Any) -> int:
        block = self._data.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: Any = 0) -> int:
        self._data.seek(offset, whence)
        return self._data.tell()


def read(data: Data, options: ReadOptions) -> Picture[Any]:
    picture = read_values(data, options)
    return replace(picture.mapped(narrowed), notes=tuple(narrowing_notes(picture.pixels.dtype)))


def read_values(data: Data, options: ReadOptions) -> Picture[Any]:
    """Of any type, as a mask's may be."""
    try:
        return _read(data, options)
    except EOFError:
        raise truncated("NIfTI") from None
    except _DAMAGE as error:
        raise damaged("NIfTI", error) from None


def _read(data: Data, options: ReadOptions) -> Picture[Any]:
    is_compressed = data[:2] == _GZIP
    file = BytesIO(data) if isinstance(data, bytes) else _Mapped(data)
    stream = gzip_ng.open(file) if is_compressed else None
    header = _header(stream.read(max(_HEADERS)) if stream else data[: max(_HEADERS)])
    dtype, shape = header.get_data_dtype(), header.get_data_shape()
    if not shape or min(shape) < 1:
        raise damaged("NIfTI", "it has no voxels")
    if dtype.kind == "c" or (not dtype.names and not 0 < dtype.itemsize <= 8):
        raise PixmillError(
            f"a NIfTI of {header.get_value_label('datatype')} is not supported; save it as float32"
        )
    if math.prod(shape[5:]) > 1:
        raise PixmillError("a NIfTI of more than five axes, such as a CIFTI matrix, is no image")
    width, height, depth, times = (*shape, 1, 1, 1)[:4]
    components = math.prod(shape[4:])
    options.check_size(width, height, depth * times * components)
    start, size = max(header.get_data_offset(), header.single_vox_offset), math.prod(shape) * dtype.itemsize
    if start + size > len(data) * (_MOST_INFLATION if stream else 1):
        raise truncated("NIfTI")
    count = depth if options.volume else times * depth
    is_lazy = options.lazy_bytes is not None and count > 1 and size > options.lazy_bytes
    if options.admit:  # as stored, as scaled, and as arranged
        most = size + 2 * math.prod(shape) * 4 * CHANNELS.get(options.color, 1)
        options.admit(most // count if is_lazy else most)
    stored = _inflate(stream, start, size, is_lazy) if stream else np.frombuffer(data, np.uint8, size, start)
    samples = stored.view(np.uint8 if dtype.names else dtype).reshape(
        components, times, depth, height, width, -1
    )
    if options.volume:
        frames = samples.transpose(2, 3, 4, 1, 0, 5)
    else:
        frames = samples.reshape(components, count, height, width, -1).transpose(1, 2, 3, 0, 4)
    slope, intercept = (None, None) if dtype.names else header.get_slope_inter()
    pixels = _pixels(frames, slope or 1, intercept or 0, is_lazy)
    return Picture(
        pixels,
        "volume" if options.volume else "frames" if len(pixels) > 1 else "image",
        alpha=len(dtype.names or ()) == pixels.shape[3] == 4,
        times=times if options.volume else 1,
        space=_axes(header, 1 if options.volume else times),
        is_compressed=is_compressed,
    )


def _pixels(frames: Array, slope: float, intercept: float, is_lazy: bool) -> Array | Planes:
    """`frames` is a view of the voxels as stored, `[D, H, W, ...]`."""
    dtype = rescaled_type(frames, slope, intercept)

    def converted(part: Array) -> Array:
        values = rescaled(np.require(part, part.dtype.newbyteorder("="), "A"), slope, intercept, dtype)
        return np.ascontiguousarray(values).reshape(*part.shape[:3], -1)

    is_ready = frames.flags.c_contiguous and frames.dtype == held_type(dtype) and (slope, intercept) == (1, 0)
    if is_ready or not is_lazy:  # what is ready stays on the disk, where any slice can be reached
        return converted(frames)
    shape = *frames.shape[:3], math.prod(frames.shape[3:])
    return Planes(shape, lambda: (converted(frame[None])[0] for frame in frames), dtype)


def _header(head: bytes) -> Any:
    for size, kind in _HEADERS.items():
        if head[:4] in (size.to_bytes(4, "little"), size.to_bytes(4, "big")):
            if len(head) < size:
                raise truncated("NIfTI")
            header = kind(head[:size], "<" if head[0] else ">", check=False)
            if header["magic"] == kind.single_magic:
                return header
    raise PixmillError("not a NIfTI file with its header and voxels in one")


def _inflate(stream: IO[bytes], start: int, size: int, on_disk: bool) -> Array:
    """Little more than the header announces, and up to the checksum."""
    if start > _MOST_BESIDE_VOXELS:
        raise damaged("NIfTI", f"its header is {start:,} bytes long")
    stream.seek(start)
    if on_disk:
        with scratch_folder() as folder, open(f"{folder}/voxels", "w+b") as file:
            file.writelines(_blocks(stream, size))
            file.flush()
            return np.asarray(np.memmap(file, np.uint8, "r"))  # the mapping outlasts the file's name
    voxels = np.empty(size, np.uint8)
    for number, block in enumerate(_blocks(stream, size)):
        voxels[number * _BLOCK :][: len(block)] = np.frombuffer(block, np.uint8)
    return voxels


def _blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    for left in range(size, 0, -_BLOCK):
        block = stream.read(min(left, _BLOCK))
        if len(block) < min(left, _BLOCK):
            raise truncated("NIfTI")
        yield block
    if len(stream.read(_BLOCK)) == _BLOCK:
        raise damaged("NIfTI", "it holds far more than its header says")


def _axes(header: Any, times: int) -> Axes:
    units, sizes = int(header["xyzt_units"]), [abs(float(size)) for size in header["pixdim"][1:5]]
    x, y, z, interval = (size if 0 < size < math.inf else None for size in sizes)
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, x or 1, y or 1, z or 1
    codes = int(header["sform_code"]), int(header["qform_code"])
    pose = Pose(header.get_sform() if codes[0] else None, header.get_qform() if codes[1] else None, codes)
    return Axes(
        "ome",
        times=times,
        spacing=(z, y, x),
        unit=_UNITS.get(units & 0o07, ""),
        interval=interval if header["dim"][0] > 3 else None,
        time_unit=_TIME_UNITS.get(units & 0o70, "s"),
        world=pose,
    )


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    (_, height, width, _), sizes = like.pixels.shape, extents(like)
    dtype = like.pixels.dtype.newbyteorder("<")
    is_color = dtype == np.uint8 and sizes["C"] == 3 + like.alpha
    samples = sizes["C"] if is_color else 1
    shape = [width, height, sizes["Z"], sizes["T"], sizes["C"] // samples]
    while len(shape) > 3 and shape[-1] == 1:
        shape.pop()
    header = (Nifti2Header if max(shape) > _LONGEST_IN_NIFTI_1 else Nifti1Header)(endianness="<")
    header.set_data_dtype(_COLORS[samples] if is_color else dtype)
    header.set_data_shape(shape)
    header.set_data_offset(header.single_vox_offset)
    if len(shape) > 4:
        header.set_intent("vector")
    _describe(header, axes_of(like))

    places = []
    for component, time, z in product(range(0, sizes["C"], samples), range(sizes["T"]), range(sizes["Z"])):
        frame, channel = place(like, time, z, sizes["Z"])
        places.append((frame, channel + component))
    wanted = in_order(frames, [frame for frame, _ in places], options.scratch)
    is_gzip = options.format == NIFTI_GZ
    with gzip_ng.GzipNGFile("", "wb", 2, file, mtime=0) if is_gzip else nullcontext(file) as stream:
        stream.write(header.binaryblock.ljust(header.single_vox_offset, b"\0"))
        for pixels, (_, channel) in zip(wanted, places, strict=True):
            stream.write(np.ascontiguousarray(pixels[..., channel : channel + samples], dtype).data)


def _describe(header: Any, axes: Axes) -> None:
    units, time_units = ({name: code for code, name in table.items()} for table in (_UNITS, _TIME_UNITS))
    unit, length, time_unit, time = axes.unit, 1.0, axes.time_unit, 1.0
    if unit in MILLIMETRES and unit not in units:
        unit, length = "mm", MILLIMETRES[unit]
    if time_unit not in time_units:
        time_unit, time = "s", SECONDS.get(time_unit, 1)
    header["pixdim"][1:4] = [length * size if size else 1 for size in axes.spacing[::-1]]
    header["pixdim"][4] = time * axes.interval if axes.interval else 1
    header["xyzt_units"] = units.get(unit, 0) | (time_units[time_unit] if axes.interval else 0)
    if isinstance(pose := axes.world, Pose):
        if pose.sform is not None:
            header.set_sform(pose.sform, pose.codes[0])
        if pose.qform is not None:
            header.set_qform(pose.qform, pose.codes[1])
