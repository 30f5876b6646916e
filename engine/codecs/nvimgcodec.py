"""The part of nvImageCodec 0.9's C interface that decodes JPEG.

Its Python module loads every extension, complains of those that it cannot, and builds several objects for
each file. Here a batch's structures are filled by NumPy, and only nvJPEG's extension is loaded.
"""

import ctypes
from ctypes import byref, c_void_p
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ...kernels.geometry import Array

CUDA_BACKEND, HARDWARE_BACKEND = 3, 4

_SUCCEEDED, _FIXED_LOAD, _ON_DEVICE, _UINT8 = 1, 2, 1, 0x0802
_FORMATS = {1: (2, 3), 3: (1, 8)}
"""By channels, the colour space and sample format: GRAY and P_Y, or SRGB and I_RGB."""


class Unavailable(Exception):
    """The library is missing, of another version, or has no such decoder for this GPU."""


def _structure(kind: int, **fields: Any) -> Array:
    """One zeroed structure. Each begins with its type and size, which the library checks."""
    dtype = np.dtype([("kind", "i4"), ("size", "u8"), ("next", "u8"), *fields.items()], align=True)
    structure = np.zeros(1, dtype)
    structure["kind"], structure["size"] = kind, dtype.itemsize
    return structure


_INSTANCE = _structure(
    2, builtins="i4", extensions="i4", path="u8", logs="i4", logger="u8", severity="u4", category="u4"
)
_EXTENSION = _structure(27, instance="u8", name="u8", version="u4", api="u4", create="u8", destroy="u8")
_LOAD = _structure(29, share="f4", policy="i4")
_BACKEND = _structure(17, backend="i4", load=_LOAD.dtype)
_EXECUTION = _structure(
    30,
    device_allocator="u8",
    pinned_allocator="u8",
    threads="i4",
    executor="u8",
    device="i4",
    start_now="i4",
    skip_first_wait="i4",
    backend_count="i4",
    backends="u8",
)
_DECODING = _structure(5, apply_orientation="i4")
_ORIENTATION = _structure(7, rotated="i4", flip_x="i4", flip_y="i4")
_PLANE = _structure(12, width="u4", height="u4", pitch="u8", channels="u4", type="i4", precision="u1")
_IMAGE = _structure(
    11,
    codec="S256",
    color_space="i4",
    subsampling="i4",
    format="i4",
    orientation=_ORIENTATION.dtype,
    plane_count="u4",
    plane=_PLANE.dtype,
    other_planes=(np.uint8, 31 * _PLANE.itemsize),
    address="u8",
    memory="i4",
    stream="u8",
)


def _filled(structure: Array, count: int = 1, /, **fields: Any) -> Array:
    filled = structure.repeat(count)
    for name, value in fields.items():
        filled[name] = value
    return filled


def _check(status: int) -> None:
    if status:
        raise Unavailable(f"nvImageCodec's status is {status}")


def library_folder() -> Path | None:
    package = find_spec("nvidia") and find_spec("nvidia.nvimgcodec")
    return Path(package.origin).parent if package and package.origin else None


class Library:
    def __init__(self, extension: str = "nvjpeg") -> None:
        """Loading the extension asks the current device whether it has a hardware decoder."""
        if not (folder := library_folder()):
            raise Unavailable("nvImageCodec is not installed")
        path = str(folder / "libnvimgcodec.so.0")
        try:
            self.calls = ctypes.CDLL(path)
            # Calls of a microsecond keep the interpreter lock, which would take far longer to get back.
            self.brief_calls = ctypes.PyDLL(path)
            module = ctypes.CDLL(str(next(folder.glob(f"extensions/lib{extension}_ext.so*"))))
        except (OSError, StopIteration) as error:
            raise Unavailable(error) from None
        self.instance, self._description = c_void_p(), _filled(_EXTENSION)
        _check(
            self.calls.nvimgcodecInstanceCreate(byref(self.instance), _filled(_INSTANCE, builtins=1).ctypes)
        )
        _check(module.nvimgcodecExtensionModuleEntry(self._description.ctypes))
        _check(
            self.calls.nvimgcodecExtensionCreate(self.instance, byref(c_void_p()), self._description.ctypes)
        )
        self.brief_calls.nvimgcodecCodeStreamGetImageInfo.argtypes = [c_void_p] * 2
        self.brief_calls.nvimgcodecImageCreate.argtypes = [c_void_p] * 3
        self.brief_calls.nvimgcodecCodeStreamCreateFromHostMem.argtypes = [c_void_p] * 5


class Decoder:
    """One backend, for one thread at a time. It lasts as long as the process."""

    def __init__(self, library: Library, device: int, backend: int, threads: int) -> None:
        self._library, self._handle = library, c_void_p()
        backends = _filled(_BACKEND, backend=backend, load=_filled(_LOAD, share=1, policy=_FIXED_LOAD))
        execution = _filled(
            _EXECUTION,
            threads=threads,
            device=device,
            start_now=1,
            backend_count=1,
            backends=backends.ctypes.data,
        )
        options = b":fancy_upsampling=1"  # interpolate chroma, as libjpeg does
        _check(
            library.calls.nvimgcodecDecoderCreate(
                library.instance, byref(self._handle), execution.ctypes, options
            )
        )
        # The library refills the handles that it is given, so they are kept from batch to batch.
        self._files, self._images = np.zeros(0, np.uint64), np.zeros(0, np.uint64)

    def decode(self, addresses: Array, lengths: Array, images: Array, channels: int, stream: int) -> Array:
        """Queue the files at host `addresses` for a table of IMAGE, unturned. Returns which were accepted."""
        accepted = self._wrap(addresses, lengths, _descriptions(images, channels, stream))
        if count := int(accepted.sum()):
            calls, future, statuses = self._library.calls, c_void_p(), np.zeros(count, np.uint32)
            handles = (kept[: len(accepted)][accepted].ctypes for kept in (self._files, self._images))
            if not calls.nvimgcodecDecoderDecode(
                self._handle, *handles, count, _DECODING.ctypes, byref(future)
            ):
                calls.nvimgcodecFutureWaitForAll(future)
                brief_calls = self._library.brief_calls
                brief_calls.nvimgcodecFutureGetProcessingStatus(
                    future, statuses.ctypes, byref(ctypes.c_size_t(count))
                )
                brief_calls.nvimgcodecFutureDestroy(future)
            accepted[accepted.nonzero()] = statuses == _SUCCEEDED
        return accepted

    def _wrap(self, addresses: Array, lengths: Array, wanted: Array) -> Array:
        """Fill the handles. A header that the library cannot parse would fail the whole batch."""
        if (missing := len(wanted) - len(self._files)) > 0:
            self._files, self._images = np.pad(self._files, (0, missing)), np.pad(self._images, (0, missing))
        calls, instance = self._library.brief_calls, self._library.instance
        found = _filled(_IMAGE, len(wanted))
        for row in zip(
            _places(self._files), addresses.tolist(), lengths.tolist(), _places(found), strict=False
        ):
            file, address, length, description = row
            if not calls.nvimgcodecCodeStreamCreateFromHostMem(instance, file, address, length, None):
                calls.nvimgcodecCodeStreamGetImageInfo(c_void_p.from_address(file), description)
        images = zip(_places(self._images), _places(wanted), strict=False)
        failed = np.array([calls.nvimgcodecImageCreate(instance, *image) for image in images], bool)
        size = ["width", "height"]
        usable: Array = (found["plane"][size] == wanted["plane"][size]) & ~failed
        return usable


def _places(array: Array) -> range:
    return range(array.ctypes.data, array.ctypes.data + array.nbytes, array.itemsize)


def _descriptions(images: Array, channels: int, stream: int) -> Array:
    sizes = {name: images[name] for name in ("width", "height", "pitch")}
    color_space, sample_format = _FORMATS[channels]
    return _filled(
        _IMAGE,
        len(images),
        color_space=color_space,
        format=sample_format,
        orientation=_ORIENTATION,
        plane_count=1,
        plane=_filled(_PLANE, len(images), channels=channels, type=_UINT8, **sizes),
        address=images["address"],
        memory=_ON_DEVICE,
        stream=stream,
    )
